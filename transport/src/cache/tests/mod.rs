//! The cache against the real kernel. In place of a card, io_uring pins the pages and reads them back, so a stale
//! registration gives old bytes here as it would there.

mod guest;
mod stale;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use io_uring::{IoUring, opcode, types};
use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE};

use super::userfaultfd::Userfaultfd;
use super::*;

const LEN: usize = 256 << 10;
const PART: usize = LEN / 4;
const PATIENCE: Duration = Duration::from_secs(60);

struct Pin(IoUring);

impl Pin {
    fn new(Region { start, len }: Region) -> Self {
        let ring = IoUring::new(2).unwrap();
        // SAFETY: the pages are only ever read through it.
        unsafe { ring.submitter().register_buffers(&[libc::iovec { iov_base: start.cast(), iov_len: len }]) }
            .unwrap();
        Self(ring)
    }

    /// What the pinned pages hold.
    fn read(&self, Region { start, len }: Region) -> Vec<u8> {
        let (file, mut bytes) = (memory_file(), vec![0; len]);
        let write = opcode::WriteFixed::new(types::Fd(file.as_raw_fd()), start, len as u32, 0).build();
        // SAFETY: one thread uses the ring, and waits for the write.
        let written = unsafe {
            self.0.submission_shared().push(&write).unwrap();
            while self.0.submit_and_wait(1).is_err() {}
            self.0.completion_shared().next().unwrap().result()
        };
        assert_eq!(written as usize, len);
        file.read_exact_at(&mut bytes, 0).unwrap();
        bytes
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        // A ring that is only closed lets go of its pages some time later.
        self.0.submitter().unregister_buffers().unwrap();
    }
}

fn memory_file() -> File {
    let file = File::from(rustix::fs::memfd_create("test", rustix::fs::MemfdFlags::CLOEXEC).unwrap());
    file.set_len(LEN as u64).unwrap();
    file
}

fn part(region: Region, offset: usize, len: usize) -> Region {
    Region { start: region.start.wrapping_add(offset), len }
}

/// Maps the addresses of `at`, which the test owns, or any if they start at null.
fn map(at: Region, flags: i32, file: Option<&File>) -> Region {
    let flags = flags | if at.start.is_null() { 0 } else { MAP_FIXED };
    let (flags, file) = file.map_or((flags | MAP_ANONYMOUS, -1), |file| (flags, file.as_raw_fd()));
    // SAFETY: nothing refers to what it replaces.
    let start = unsafe { libc::mmap(at.start.cast(), at.len, PROT_READ | PROT_WRITE, flags, file, 0) };
    assert_ne!(start, libc::MAP_FAILED);
    Region { start: start.cast(), len: at.len }
}

/// A mapping of its own, between two that cannot join it. Tests leave their mappings.
fn fresh(len: usize) -> Region {
    let all = map(Region { start: std::ptr::null_mut(), len: len + 2 * PART }, MAP_PRIVATE, None);
    protect(all, libc::PROT_NONE);
    map(part(all, PART, len), MAP_PRIVATE, None)
}

fn protect(region: Region, access: i32) {
    // SAFETY: the test owns the pages.
    assert_eq!(unsafe { libc::mprotect(region.start.cast(), region.len, access) }, 0);
}

fn advise(region: Region, advice: i32) {
    // SAFETY: the test owns the pages.
    assert_eq!(unsafe { libc::madvise(region.start.cast(), region.len, advice) }, 0);
}

fn remap(from: Region, len: usize, flags: i32, to: *mut u8) -> Region {
    // SAFETY: the test owns both places.
    let start = unsafe { libc::mremap(from.start.cast(), from.len, len, flags, to) };
    assert_ne!(start, libc::MAP_FAILED, "{}", io::Error::last_os_error());
    Region { start: start.cast(), len }
}

fn unmap(region: Region) {
    // SAFETY: the test owns the pages.
    assert_eq!(unsafe { libc::munmap(region.start.cast(), region.len) }, 0);
}

/// Maps a place that has been left free, unless it is still mapped.
fn refill(at: Region) -> bool {
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: it replaces nothing.
    unsafe { libc::mmap(at.start.cast(), at.len, PROT_READ | PROT_WRITE, flags, -1, 0) == at.start.cast() }
}

fn until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::yield_now();
    }
}

/// Runs `body` in a process of its own, so that no other test takes an address that it frees.
fn alone(body: impl FnOnce()) {
    if std::env::var_os("TEST_ALONE").is_some() {
        // SAFETY: it has no precondition.
        unsafe { libc::alarm(2 * PATIENCE.as_secs() as u32) };
        return body();
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    let ran = command.args(["--exact", &test]).env("TEST_ALONE", "1").output().unwrap();
    let said = String::from_utf8_lossy(&ran.stdout);
    assert!(ran.status.success() && said.contains("1 passed"), "{}: {said}", ran.status);
}

struct Sender {
    cache: Cache<Pin>,
    registrations: usize,
    byte: u8,
}

impl Sender {
    fn new(capacity: usize) -> Self {
        Self { cache: Cache::new(capacity), registrations: 0, byte: 0 }
    }

    fn get(&mut self, region: Region) -> Option<Arc<Pin>> {
        self.cache.find(region).or_else(|| {
            let place = self.cache.admit(region)?;
            self.registrations += 1;
            let pin = Pin::new(place.region());
            Some(self.cache.keep(place, pin))
        })
    }

    /// Writes new bytes, checks that a kept registration shows them, and tells whether there is one.
    fn send(&mut self, region: Region) -> bool {
        self.byte = self.byte % 250 + 1;
        // SAFETY: the test owns the bytes.
        unsafe { region.start.write_bytes(self.byte, region.len) };
        let check = |pin: Arc<Pin>, byte| assert!(pin.read(region) == vec![byte; region.len], "old bytes");
        self.get(region).map(|pin| check(pin, self.byte)).is_some()
    }

    /// Sends until the registration is kept, and once more. Tells how many that took.
    fn settle(&mut self, region: Region) -> usize {
        let before = self.registrations;
        until(|| self.send(region) && self.send(region));
        self.registrations - before
    }
}
