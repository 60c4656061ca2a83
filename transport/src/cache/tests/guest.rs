//! What the cache leaves alone, and how much it holds.

use super::*;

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
