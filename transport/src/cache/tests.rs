//! The cache against the real kernel. In place of a card, io_uring pins the pages and reads them back, so a stale
//! registration gives old bytes here as it would there.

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

#[test]
fn a_buffer_is_registered_once_and_serves_its_parts() {
    alone(|| {
        let (mut sender, buffer) = (Sender::new(4 * LEN), fresh(LEN));
        assert_eq!(sender.settle(part(buffer, PART + 1, PART)), 1);
        assert_eq!(sender.settle(part(buffer, 100, LEN - 200)), 1);
        assert_eq!(sender.settle(buffer) + sender.settle(part(buffer, PART, 9000)), 0);
        assert_eq!(sender.cache.bytes, LEN);

        let mut heap = vec![0_u8; PART];
        let mut stack = [0_u8; 20_000];
        for bytes in [&mut heap[..], &mut stack] {
            assert_eq!(sender.settle(Region { start: bytes.as_mut_ptr(), len: bytes.len() }), 1);
        }
    });
}

#[test]
fn no_change_of_the_pages_gives_old_bytes_whichever_thread_makes_it() {
    const MOVE: i32 = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
    let changes: [fn(Region); 9] = [
        |pages| (unmap(pages), assert!(refill(pages))).0,
        |pages| _ = map(pages, MAP_PRIVATE, None),
        |pages| (remap(pages, pages.len, MOVE, fresh(pages.len).start), assert!(refill(pages))).1,
        |pages| _ = remap(pages, pages.len, MOVE | libc::MREMAP_DONTUNMAP, fresh(pages.len).start),
        |pages| _ = remap(fresh(pages.len), pages.len, MOVE, pages.start),
        |pages| {
            remap(pages, PART, 0, std::ptr::null_mut());
            assert!(refill(part(pages, PART, pages.len - PART)));
        },
        |pages| advise(pages, libc::MADV_DONTNEED),
        |pages| [libc::MADV_FREE, libc::MADV_PAGEOUT].into_iter().for_each(|advice| advise(pages, advice)),
        // The mapping stays monitored as it grows back.
        |pages| _ = remap(remap(pages, PART, 0, std::ptr::null_mut()), pages.len, 0, std::ptr::null_mut()),
    ];
    alone(|| {
        let mut sender = Sender::new(4 * LEN);
        for (number, change) in changes.into_iter().enumerate() {
            for (offset, len, is_threaded) in [(0, LEN, false), (PART, 2 * PART, false), (0, LEN, true)] {
                let buffer = fresh(LEN);
                assert_eq!(sender.settle(buffer), 1);
                let pages = part(buffer, offset, len);
                match is_threaded {
                    true => std::thread::spawn(move || change(pages)).join().unwrap(),
                    false => change(pages),
                }
                assert_eq!(sender.settle(buffer), 1, "change {number}");
            }
        }
    });
}

#[test]
fn a_heap_that_shrinks_and_grows_gives_no_old_bytes() {
    alone(|| {
        let mut sender = Sender::new(LEN);
        for _ in 0..3 {
            // SAFETY: this thread's allocator does not use the break.
            let start = unsafe { libc::sbrk(2 * LEN as isize) }.cast();
            assert_eq!(sender.settle(part(Region { start, len: 2 * LEN }, PART, PART)), 1);
            // SAFETY: as above.
            unsafe { libc::sbrk(-2 * LEN as isize) };
        }
    });
}

#[test]
fn an_address_that_is_mapped_again_before_its_event_is_taken_gives_no_old_bytes() {
    alone(|| {
        let mut sender = Sender::new(LEN);
        let buffer = fresh(LEN);
        let (is_due, has_ended) = (AtomicBool::new(false), AtomicBool::new(false));
        let address = buffer.start.expose_provenance();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                until(|| {
                    if is_due.swap(false, Relaxed) {
                        unmap(Region { start: std::ptr::with_exposed_provenance_mut(address), len: LEN });
                    }
                    has_ended.load(Relaxed)
                })
            });
            for _ in 0..100 {
                sender.settle(buffer);
                is_due.store(true, Relaxed);
                until(|| refill(buffer));
                sender.send(buffer);
            }
            has_ended.store(true, Relaxed);
        });
    });
}

#[test]
fn the_kernel_says_that_memory_is_changing_until_the_event_is_taken() {
    alone(|| {
        let (kernel, buffer, neighbour) = (Userfaultfd::open().unwrap(), fresh(LEN), fresh(LEN));
        assert_eq!(kernel.standing(&buffer.pages()), Standing::Unmonitored);
        [buffer, neighbour].iter().for_each(|it| kernel.register(&it.pages()).unwrap());
        assert_eq!(kernel.standing(&buffer.pages()), Standing::Monitored);
        let unmapping = std::thread::spawn(move || unmap(buffer));
        until(|| refill(buffer));
        kernel.register(&buffer.pages()).unwrap();
        assert!([buffer, neighbour].iter().all(|it| kernel.standing(&it.pages()) == Standing::Changing));
        until(|| kernel.take().unwrap().pages == buffer.pages());
        unmapping.join().unwrap();
        assert_eq!(kernel.standing(&buffer.pages()), Standing::Monitored);
    });
}

#[test]
fn a_registration_made_during_a_discard_is_not_kept() {
    alone(|| {
        let (mut sender, buffer) = (Sender::new(LEN), fresh(LEN));
        for _ in 0..100 {
            sender.settle(buffer);
            let discarding = std::thread::spawn(move || advise(buffer, libc::MADV_DONTNEED));
            while !discarding.is_finished() {
                sender.get(buffer);
            }
            discarding.join().unwrap();
            sender.cache.credit = CREDIT;
            sender.send(buffer);
        }
    });
}

#[test]
fn a_thread_that_never_sleeps_delays_the_end_of_a_discard_but_not_for_ever() {
    alone(|| {
        let (mut discards, has_ended) = (Discards::default(), AtomicBool::new(false));
        let has_begun = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                has_begun.store(true, Relaxed);
                while !has_ended.load(Relaxed) {
                    std::hint::spin_loop();
                }
            });
            until(|| has_begun.load(Relaxed));
            discards.add(10..20);
            discards.review().unwrap();
            let touches = [0..10, 19..30, 20..30].map(|pages| discards.touch(&pages));
            until(|| discards.review().is_ok() && !discards.touch(&(10..20)));
            has_ended.store(true, Relaxed);
            assert_eq!(touches, [false, true, false]);
        });
    });
}

#[test]
fn more_changes_than_the_log_holds_give_no_old_bytes() {
    alone(|| {
        let (mut sender, buffer, other) = (Sender::new(2 * LEN), fresh(LEN), fresh(LEN));
        assert_eq!(sender.settle(buffer) + sender.settle(other), 2);
        advise(buffer, libc::MADV_DONTNEED);
        (0..log::LENGTH).for_each(|_| advise(other, libc::MADV_DONTNEED));
        assert_eq!(sender.settle(buffer), 1);
    });
}

#[test]
fn memory_whose_pages_can_change_unseen_is_never_kept() {
    alone(|| {
        let (mut sender, file) = (Sender::new(4 * LEN), memory_file());
        let on_disk = tempfile::tempfile().unwrap();
        on_disk.set_len(LEN as u64).unwrap();
        for (flags, file) in [MAP_SHARED, MAP_PRIVATE]
            .into_iter()
            .flat_map(|it| [(it, Some(&file)), (it, Some(&on_disk))])
            .chain([(MAP_SHARED, None)])
        {
            let buffer = fresh(LEN);
            assert_eq!(sender.settle(buffer), 1);
            let foreign = map(part(buffer, PART, PART), flags, file);
            assert!(!sender.send(foreign) && !sender.send(buffer));
        }

        // This replaces a mapping with no event.
        let buffer = fresh(LEN);
        sender.settle(buffer);
        // SAFETY: the test owns the pages.
        unsafe {
            let segment = libc::shmget(libc::IPC_PRIVATE, LEN, 0o600);
            let attached = libc::shmat(segment, buffer.start.cast(), libc::SHM_REMAP);
            libc::shmctl(segment, libc::IPC_RMID, std::ptr::null_mut());
            assert_eq!(attached, buffer.start.cast());
        }
        assert!(!sender.send(buffer));
    });
}

#[test]
fn memory_that_the_program_monitors_is_left_to_it() {
    alone(|| {
        let (own, buffer, mut sender) = (Userfaultfd::open().unwrap(), fresh(LEN), Sender::new(LEN));
        own.register(&buffer.pages()).unwrap();
        assert!(!sender.send(buffer));
        sender.settle(fresh(LEN));
        drop(sender);
        assert_eq!(own.standing(&buffer.pages()), Standing::Monitored);
    });
}

#[test]
fn nothing_is_kept_where_userfaultfd_is_forbidden() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    alone(|| {
        let (calls, refusal) =
            ([(libc::SYS_userfaultfd, vec![])].into(), SeccompAction::Errno(libc::EPERM as u32));
        let machine = std::env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(calls, SeccompAction::Allow, refusal, machine).unwrap();
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        let mut sender = Sender::new(LEN);
        assert!(!sender.send(fresh(LEN)));
        assert_eq!(sender.cache.capacity().unwrap_err().raw_os_error(), Some(libc::EPERM));
    });
}

#[test]
fn monitored_memory_behaves_as_any_other_for_a_user_with_no_privilege() {
    alone(|| {
        // SAFETY: it has no precondition. It fails for those who have none already.
        unsafe { libc::setuid(65534) };
        let (mut sender, all) = (Sender::new(LEN), fresh(LEN));
        let buffer = part(all, PART, PART);
        sender.settle(buffer);
        advise(all, libc::MADV_DONTNEED);
        // SAFETY: the test owns the bytes. The kernel itself faults them in.
        assert_eq!(unsafe { libc::read(memory_file().as_raw_fd(), all.start.cast(), LEN) }, LEN as isize);
        sender.settle(buffer);
        [PROT_READ, PROT_READ | PROT_WRITE].into_iter().for_each(|access| protect(all, access));
        assert_eq!(sender.settle(buffer), 0);
        let grown = remap(all, 4 * LEN, libc::MREMAP_MAYMOVE, std::ptr::null_mut());
        assert_eq!(sender.settle(part(grown, PART, LEN)), 1);
    });
}

#[test]
fn a_forked_child_parts_nobody_from_pages_and_holds_nobody_up() {
    alone(|| {
        let (mut sender, buffer) = (Sender::new(LEN), fresh(LEN));
        sender.settle(buffer);
        for ends_its_copy in [true, false] {
            // SAFETY: the monitor's thread holds no lock.
            let child = unsafe { libc::fork() };
            if child == 0 {
                // SAFETY: the child has its own copy of the buffer, and ends without unwinding.
                unsafe {
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                    let has_bytes = *buffer.start == sender.byte;
                    unmap(buffer);
                    match ends_its_copy {
                        true => sender.cache.monitor = None,
                        false => _ = libc::pause(),
                    }
                    libc::_exit(i32::from(!has_bytes));
                }
            }
            if ends_its_copy {
                let mut status = 1;
                // SAFETY: `status` is writable.
                assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
            }
            assert_eq!(sender.settle(buffer), 0);
        }
        // The second child still has the descriptor, and nobody would take this event.
        let moved = remap(buffer, LEN, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, fresh(LEN).start);
        drop(sender);
        unmap(moved);
    });
}

#[test]
fn the_allocator_may_trim_monitored_memory_at_any_time_and_nothing_is_left_at_the_end() {
    alone(|| {
        // Some kernels start threads of their own for io_uring.
        let is_ours = |thread: &std::fs::DirEntry| {
            std::fs::read(thread.path().join("comm")).is_ok_and(|name| name.starts_with(b"headway"))
        };
        let list = |name| std::fs::read_dir(format!("/proc/self/{name}")).unwrap().flatten();
        let held = || (list("fd").count(), list("task").filter(is_ours).count());
        let before = held();
        let churn = || {
            for round in 0..100 {
                let (mut sender, mut bytes) = (Sender::new(16 * LEN), vec![0_u8; PART + round % 10 * PART]);
                sender.send(Region { start: bytes.as_mut_ptr(), len: bytes.len() });
                drop(bytes);
                // SAFETY: it has no precondition.
                unsafe { libc::malloc_trim(0) };
            }
        };
        std::thread::scope(|scope| _ = (scope.spawn(churn), churn()));
        until(|| held() == before);
    });
}

#[test]
fn the_cache_is_bounded_and_evicts_what_has_been_idle_longest() {
    alone(|| {
        let (mut sender, buffers) = (Sender::new(3 * LEN), [(); 4].map(|()| fresh(LEN)));
        assert_eq!([0, 1, 2, 0, 3, 0, 2, 1].map(|it| sender.settle(buffers[it])), [1, 1, 1, 0, 1, 0, 0, 1]);
        assert!(!sender.send(fresh(4 * LEN)));
        let in_use = [0, 1, 2].map(|it| sender.get(buffers[it]).unwrap());
        assert!(!sender.send(buffers[3]) && sender.cache.bytes == 3 * LEN);
        drop(in_use);
        unmap(buffers[0]);
        until(|| (sender.cache.tidy(), sender.cache.bytes).1 == 2 * LEN);
    });
}

#[test]
fn buffers_that_are_never_used_again_soon_stop_being_kept() {
    alone(|| {
        let (mut sender, buffer) = (Sender::new(LEN), fresh(PART));
        sender.cache.credit = 0;
        (0..1000).for_each(|_| _ = sender.get(map(buffer, MAP_PRIVATE, None)));
        assert!((1..20).contains(&sender.registrations), "{}", sender.registrations);
        assert!(sender.settle(buffer) <= 1);
    });
}
