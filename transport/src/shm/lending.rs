//! Which writers get a rank's rings: the first that prove busy, until busier ones come.
//!
//! A writer that asks for a wide ring first gives its ordinary one back, so it never has two.

use super::home::{RINGS, WIDE_RINGS};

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
    Lend { ring: u8 },
    Recall { ring: u8, writer: u16 },
}

#[derive(Default)]
pub struct Lending {
    loans: [Option<Loan>; RINGS + WIDE_RINGS],
    /// By writer: its inbox frames since the last decision about it.
    frames: Vec<u32>,
    /// The writers whose next ring should be a wide one.
    widening: Vec<u16>,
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
        let wide = if self.widening.contains(&writer) { RINGS..self.loans.len() } else { 0..0 };
        if let Some(free) = wide.chain(0..RINGS).find(|&ring| self.loans[ring].is_none()) {
            *frames = 0;
            return Some(Decision::Lend { ring: free as u8 });
        }
        if *frames < BUSIER {
            return None;
        }
        self.frames.fill(0);
        for (ring, loan) in (0..).zip(self.loans[..RINGS].iter_mut().flatten()) {
            loan.traffic = traffic(ring);
        }
        let candidates = (0..).zip(self.loans[..RINGS].iter().flatten()).filter(|(_, loan)| !loan.recalled);
        let (ring, idlest) = candidates.min_by_key(|(_, loan)| loan.traffic)?;
        (idlest.traffic < u64::from(BUSIER / 4) * super::lines::LINE)
            .then_some(Decision::Recall { ring, writer: idlest.writer })
    }

    /// Considers the request of `writer` for a wide ring. If all are lent, one that has been idle since the
    /// last request is recalled, and the writer will ask again.
    pub fn widen(&mut self, writer: u16, mut traffic: impl FnMut(u8) -> u64) -> Option<Decision> {
        let mut loans =
            (0..).zip(&self.loans).filter_map(|(ring, loan)| Some((ring, loan.filter(|it| !it.recalled)?)));
        let (ring, loan) = if self.loans[RINGS..].iter().any(Option::is_none) {
            let own = loans.find(|(ring, loan)| usize::from(*ring) < RINGS && loan.writer == writer)?;
            self.widening.push(writer);
            own
        } else {
            loans.find(|&(ring, _)| usize::from(ring) >= RINGS && traffic(ring) == 0)?
        };
        Some(Decision::Recall { ring, writer: loan.writer })
    }

    pub fn lent(&mut self, ring: u8, writer: u16) {
        self.widening.retain(|&other| other != writer);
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
            assert_eq!(decision, Some(Decision::Lend { ring: writer as u8 }));
            lending.lent(writer as u8, writer);
        }
        assert_eq!((0..BUSIER).find_map(|_| lending.count(99, |_| 1 << 20)), None);
        let decision = (0..BUSIER).find_map(|_| lending.count(99, traffic));
        assert_eq!(decision, Some(Decision::Recall { ring: 5, writer: 5 }));
        lending.returned(5);
        assert_eq!((0..BUSY).find_map(|_| lending.count(99, traffic)), Some(Decision::Lend { ring: 5 }));
    }

    #[test]
    fn wide_rings_go_to_those_who_ask_until_they_are_idle() {
        fn lend(lending: &mut Lending, writer: u16) -> usize {
            let decision = (0..BUSY).find_map(|_| lending.count(writer, |_| 1));
            let Some(Decision::Lend { ring }) = decision else { panic!("no loan to {writer}") };
            lending.lent(ring, writer);
            ring.into()
        }
        let mut lending = Lending::default();
        for writer in 0..WIDE_RINGS as u16 {
            assert_eq!(lend(&mut lending, writer), 0);
            assert_eq!(lending.widen(writer, |_| 1), Some(Decision::Recall { ring: 0, writer }));
            lending.returned(writer);
            assert_eq!(lend(&mut lending, writer), RINGS + usize::from(writer));
        }
        assert_eq!(lend(&mut lending, 99), 0);
        assert_eq!(lending.widen(99, |_| 1), None);
        assert_eq!(lending.widen(99, |_| 0), Some(Decision::Recall { ring: RINGS as u8, writer: 0 }));
    }
}
