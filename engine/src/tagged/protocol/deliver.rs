//! Giving a whole message to its receive.

use headway_transport::{Buffer, copy};

use super::arrival::Summary;
use super::state::POSTED_EXACTLY;
use crate::core::{Core, Request};
use crate::error::{Error, ErrorKind};

/// The straight line of [`deliver`]: fills a receive that is contiguous, of a length that fits, and has nobody to wake. The
/// caller then calls [`mark_received`].
#[inline(always)]
#[must_use]
pub fn try_fill(request: Request, key: u64, bytes: &[u8]) -> bool {
    let body = request.body();
    let (len, room) = (bytes.len(), body.len.get());
    let is_plain = !request.has_extra() && (len == room || len < room && body.stage.get() != POSTED_EXACTLY);
    if is_plain {
        body.key.set(key);
        body.len.set(len);
        // SAFETY: the receive's buffer is contiguous, writable and long enough.
        unsafe { copy(bytes.as_ptr(), body.base.get(), len) };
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
    check_promised_length(request, summary);
    body.key.set(key);
    body.len.set(len.min(room));
    body.link.set(serial);
    request.take_buffer()
}

/// Fails a receive that is still [`POSTED_EXACTLY`] if its message is too short for it.
#[inline(always)]
pub fn check_promised_length(request: Request, &Summary { key, len, .. }: &Summary) {
    let room = request.body().len.get();
    if len < room && request.body().stage.get() == POSTED_EXACTLY {
        request.set_error(too_short(key, len, room));
    }
}

#[cold]
fn truncated(key: u64, len: usize, room: usize) -> Error {
    let (source, tag) = (key >> 32, key as u32);
    let message = format_args!(
        "the message from rank {source} with tag {tag} has {len} bytes, but the receive has room for {room}"
    );
    Error::new(ErrorKind::Truncated, message)
}

#[cold]
fn too_short(key: u64, len: usize, room: usize) -> Error {
    let (source, tag) = (key >> 32, key as u32);
    let message = format_args!(
        "the message from rank {source} with tag {tag} has {len} bytes, but the receive is for {room}: this \
         communicator has the assertion mpi_assert_exact_length"
    );
    Error::new(ErrorKind::Count, message)
}
