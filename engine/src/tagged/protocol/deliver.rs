//! Giving a whole message to its receive.

use headway_transport::{Buffer, copy};

use super::arrival::Summary;
use crate::core::{Core, Request};
use crate::error::{Error, ErrorKind};

/// The straight line of [`deliver`]: fills a receive that is contiguous, long enough and has nobody to wake. The
/// caller then calls [`mark_received`].
#[inline(always)]
#[must_use]
pub fn try_fill(request: Request, key: u64, bytes: &[u8]) -> bool {
    let body = request.body();
    let is_plain = !request.has_extra() && bytes.len() <= body.len.get();
    if is_plain {
        body.key.set(key);
        body.len.set(bytes.len());
        // SAFETY: the receive's buffer is contiguous, writable and long enough.
        unsafe { copy(bytes.as_ptr(), body.base.get(), bytes.len()) };
    }
    is_plain
}

/// Completes a receive that has been filled with the message that has this `serial`.
#[inline(always)]
pub fn mark_received(request: Request, serial: u64) {
    request.body().link.set(serial);
    request.mark_complete();
}

/// Completes a receive with the message in `bytes`.
#[inline(always)]
pub fn deliver(core: &mut Core, request: Request, summary: &Summary, bytes: &[u8]) {
    if try_fill(request, summary.key, bytes) {
        return mark_received(request, summary.serial);
    }
    // SAFETY: it is a slice.
    unsafe { deliver_from(core, request, summary, &Buffer::contiguous(bytes.as_ptr(), bytes.len())) }
}

/// The same, for any receive and any bytes.
///
/// # Safety
/// `bytes` must be readable.
#[inline(never)]
pub unsafe fn deliver_from(core: &mut Core, request: Request, summary: &Summary, bytes: &Buffer) {
    let buffer = accept(request, summary);
    // SAFETY: the caller's promise, and the receive's buffer is writable.
    unsafe { bytes.copy_to(&buffer, buffer.len().min(bytes.len())) };
    core.complete(request);
}

/// Records in a receive's status the message that it has met, and gives the part of its buffer that this fills.
#[inline(always)]
pub fn accept(request: Request, summary: &Summary) -> Buffer {
    let (body, Summary { key, len, serial, .. }) = (request.body(), *summary);
    let room = body.len.get();
    if len > room {
        request.set_error(truncated(key, len, room));
    }
    body.key.set(key);
    body.len.set(len.min(room));
    body.link.set(serial);
    request.take_buffer()
}

#[cold]
fn truncated(key: u64, len: usize, room: usize) -> Error {
    let (source, tag) = (key >> 32, key as u32);
    let message = format_args!(
        "the message from rank {source} with tag {tag} has {len} bytes, but the receive has room for {room}"
    );
    Error::new(ErrorKind::Truncated, message)
}
