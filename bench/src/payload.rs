//! What messages hold. Both ends of every message are checked, and every byte of each batch's last.
//!
//! Checking every byte of every message would time the check rather than the transfer.

use crate::{Error, Result};

pub(crate) fn buffer(bytes: usize) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(bytes).map_err(|_| Error::Memory(bytes))?;
    buffer.resize(bytes, 0);
    Ok(buffer)
}

/// Differs between batches in every byte, and has no short period, so a stale or misplaced piece shows.
#[inline]
fn byte(batch: u64, place: usize) -> u8 {
    (((place as u32).wrapping_mul(0x9e37_79b9) >> 24) as u8).wrapping_add(batch as u8).wrapping_add(1)
}

pub(crate) fn fill(message: &mut [u8], batch: u64) {
    message.iter_mut().enumerate().for_each(|(place, own)| *own = byte(batch, place));
}

#[inline]
pub(crate) fn stamp(message: &mut [u8], iteration: u64) {
    if let Some(last) = message.len().checked_sub(1) {
        (message[0], message[last]) = (iteration as u8, iteration as u8);
    }
}

#[inline]
pub(crate) fn check_stamp(message: &[u8], iteration: u64) -> Result {
    let stamped = |end: Option<&u8>| end.is_none_or(|&end| end == iteration as u8);
    verdict(stamped(message.first()) && stamped(message.last()), message.len())
}

/// Checks all between the stamps.
pub(crate) fn check_body(message: &[u8], batch: u64) -> Result {
    let body = message.get(1..message.len().saturating_sub(1)).unwrap_or_default();
    let wrong = body.iter().enumerate().fold(0, |wrong, (place, own)| wrong | own ^ byte(batch, place + 1));
    verdict(wrong == 0, message.len())
}

#[inline]
pub(crate) fn verdict(right: bool, bytes: usize) -> Result {
    if right { Ok(()) } else { Err(Error::Payload(bytes)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_changed_or_stale_byte_is_noticed() {
        for bytes in [0, 1, 2, 3, 300] {
            let mut message = buffer(bytes).unwrap();
            fill(&mut message, 7);
            stamp(&mut message, 9);
            let passes = |message: &[u8]| check_stamp(message, 9).and(check_body(message, 7)).is_ok();
            assert!(passes(&message));
            for place in 0..bytes {
                let mut stale = message.clone();
                stale[place] = if place == 0 || place == bytes - 1 { 8 } else { byte(6, place) };
                assert!(!passes(&stale), "byte {place} of {bytes}");
            }
        }
    }
}
