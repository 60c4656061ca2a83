//! Which writers get a rank's rings: the first that prove busy, until busier ones come.

use super::home::RINGS;

/// Inbox frames after which a writer gets a free ring.
const BUSY: u32 = 8;
/// Inbox frames after which a writer may displace one that has sent under a quarter as many lines.
const BUSIER: u32 = 256;

#[derive(Clone, Copy)]
struct Loan {
    writer: u16,
    /// Bytes read from the ring since the last review.
    traffic: u64,
    recalled: bool,
}

/// What to tell a writer.
#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Offer { ring: u8 },
    Recall { ring: u8, writer: u16 },
}

#[derive(Default)]
pub struct Lending {
    loans: [Option<Loan>; RINGS],
    /// By writer: its inbox frames since the last decision about it.
    frames: Vec<u32>,
}

impl Lending {
    /// Counts an inbox frame. `traffic` gives the bytes read from a ring since it was last asked.
    /// A decision takes effect through [`lent`](Self::lent) or [`recalled`](Self::recalled).
    pub fn count(&mut self, writer: u16, mut traffic: impl FnMut(u8) -> u64) -> Option<Decision> {
        if self.frames.len() <= usize::from(writer) {
            self.frames.resize(usize::from(writer) + 1, 0);
        }
        let frames = &mut self.frames[usize::from(writer)];
        *frames += 1;
        if !frames.is_multiple_of(BUSY) {
            return None;
        }
        if self.loans.iter().flatten().any(|loan| loan.writer == writer) {
            *frames = 0;
            return None;
        }
        if let Some(free) = self.loans.iter().position(Option::is_none) {
            *frames = 0;
            return Some(Decision::Offer { ring: free as u8 });
        }
        if *frames < BUSIER {
            return None;
        }
        self.frames.fill(0);
        for (ring, loan) in (0..).zip(self.loans.iter_mut().flatten()) {
            loan.traffic = traffic(ring);
        }
        let candidates = (0..).zip(self.loans.iter().flatten()).filter(|(_, loan)| !loan.recalled);
        let (ring, idlest) = candidates.min_by_key(|(_, loan)| loan.traffic)?;
        (idlest.traffic < u64::from(BUSIER / 4) * super::lines::LINE)
            .then_some(Decision::Recall { ring, writer: idlest.writer })
    }

    pub fn lent(&mut self, ring: u8, writer: u16) {
        self.loans[usize::from(ring)] = Some(Loan { writer, traffic: 0, recalled: false });
    }

    pub fn recalled(&mut self, ring: u8) {
        if let Some(loan) = &mut self.loans[usize::from(ring)] {
            loan.recalled = true;
        }
    }

    /// Frees the ring that `writer` has, if any.
    pub fn returned(&mut self, writer: u16) {
        for loan in &mut self.loans {
            loan.take_if(|loan| loan.writer == writer);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_busier_writer_displaces_the_idlest() {
        let mut lending = Lending::default();
        let traffic = |ring| if ring == 5 { 0 } else { 1 << 20 };
        for writer in 0..RINGS as u16 {
            let decision = (0..BUSY).find_map(|_| lending.count(writer, traffic));
            assert_eq!(decision, Some(Decision::Offer { ring: writer as u8 }));
            lending.lent(writer as u8, writer);
        }
        assert_eq!((0..BUSIER).find_map(|_| lending.count(99, |_| 1 << 20)), None);
        let decision = (0..BUSIER).find_map(|_| lending.count(99, traffic));
        assert_eq!(decision, Some(Decision::Recall { ring: 5, writer: 5 }));
        lending.returned(5);
        assert_eq!((0..BUSY).find_map(|_| lending.count(99, traffic)), Some(Decision::Offer { ring: 5 }));
    }
}
