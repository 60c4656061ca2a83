//! Makes the kernel refuse io_uring, as container runtimes do.

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

/// Runs `body` on a thread that, with the threads it starts, may not make a ring.
pub fn without_io_uring<T: Send>(body: impl FnOnce() -> T + Send) -> T {
    let forbidden = || {
        let refusal = SeccompAction::Errno(libc::EPERM as u32);
        let calls = [(libc::SYS_io_uring_setup, vec![])].into();
        let filter =
            SeccompFilter::new(calls, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?;
        Ok::<_, seccompiler::Error>(body())
    };
    std::thread::scope(|scope| scope.spawn(forbidden).join().unwrap().unwrap())
}

#[test]
fn the_description_says_that_epoll_has_taken_over() {
    let described = without_io_uring(|| headway_transport::describe(&Default::default()));
    let (_, lines) = described.iter().find(|(name, _)| *name == "tcp").unwrap();
    assert!(lines[0].starts_with("uses epoll") && lines[0].contains("not permitted"), "{lines:?}");
}
