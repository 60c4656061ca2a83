//! A file that cannot grow. The limit binds the whole process, so this test has one to itself.

use headway_trace::{End, Ending, Identity, Recorder, Trace};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[test]
fn the_trace_stops_and_what_was_recorded_opens() {
    let before = getrlimit(Resource::Fsize);
    for (limit, kept) in [(1000, 0), (500_000, 8190)] {
        let folder = tempfile::tempdir().unwrap();
        // Standard error may be a file too, and takes the warning.
        let null = std::fs::File::options().write(true).open("/dev/null").unwrap();
        let stderr = rustix::io::dup(std::io::stderr()).unwrap();
        rustix::stdio::dup2_stderr(&null).unwrap();
        setrlimit(Resource::Fsize, Rlimit { current: Some(limit), ..before }).unwrap();
        let identity = Identity { job: 1, rank: 0, ranks: 1, host: 0 };
        let mut recorder = Recorder::create(folder.path(), identity).unwrap().unwrap();
        (0..20_000).for_each(|sequence| recorder.send(0, End { sequence, ..End::default() }, 0));
        recorder.finish();
        setrlimit(Resource::Fsize, before).unwrap();
        rustix::stdio::dup2_stderr(&stderr).unwrap();

        let trace = Trace::read(folder.path()).unwrap();
        assert!(trace.problems.is_empty(), "{:?}", trace.problems);
        assert_eq!((trace.ranks[0].ending, trace.messages.len()), (Ending::Stopped, kept));
    }
}
