//! Each way in which pages change, and the races with their events.

use super::*;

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
        let mapping = fresh(LEN);
        let buffers = [0, 2 * PART].map(|offset| part(mapping, offset, PART));
        assert_eq!(buffers.map(|buffer| sender.settle(buffer)), [1, 1]);
        // SAFETY: the test owns the pages.
        unsafe {
            let segment = libc::shmget(libc::IPC_PRIVATE, LEN, 0o600);
            let attached = libc::shmat(segment, mapping.start.cast(), libc::SHM_REMAP);
            libc::shmctl(segment, libc::IPC_RMID, std::ptr::null_mut());
            assert_eq!(attached, mapping.start.cast());
        }
        assert!(!sender.send(buffers[0]));
        map(mapping, MAP_PRIVATE, None);
        assert_eq!(buffers.map(|buffer| sender.settle(buffer)), [1, 1]);
    });
}
