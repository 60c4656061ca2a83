//! The thread that reads the ranks' pipes and writes the launcher's standard output and error.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, PollFlags, eventfd};
use rustix::io::Errno;

use super::merge::Merge;
use crate::supervisor::failure::Failure;

/// The token of the bell; that of a source is its index.
const BELL: u64 = u64::MAX;

pub(super) enum Order {
    /// Carry a rank's pipe to its own file, to a sink, or to both.
    Attach {
        pipe: PipeReader,
        file: Option<File>,
        is_shown: bool,
        sink: usize,
        tag: String,
    },
    Note(String),
    /// No process is left: empty the pipes, report, and return.
    Finish(Option<Failure>),
}

pub(super) struct Orders {
    queue: mpsc::Sender<Order>,
    bell: Arc<OwnedFd>,
}

impl Orders {
    pub(super) fn give(&self, order: Order) {
        // Both fail only if the thread has ended, which `Output::finish` finds out.
        let _ = self.queue.send(order);
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }
}

pub(super) struct Relay {
    queue: mpsc::Receiver<Order>,
    bell: Arc<OwnedFd>,
    epoll: OwnedFd,
    /// The files that ranks share. The first is standard error.
    sinks: Vec<Sink>,
    sources: Vec<Source>,
    /// How many of them are open.
    open: usize,
    /// The first error in writing to a file of one rank.
    file_error: Option<Errno>,
    mark: Option<String>,
    /// The sources that are left unread until their bytes can be written.
    paused: Vec<usize>,
    /// The time spent waiting for ranks. It stands still while a slow reader holds up a write, so that
    /// no line is broken for that.
    clock: Duration,
    buffer: Vec<u8>,
}

struct Sink {
    fd: OwnedFd,
    merge: Merge,
    due: Vec<u8>,
    error: Option<Errno>,
}

struct Source {
    pipe: Option<PipeReader>,
    file: Option<File>,
    is_shown: bool,
    sink: usize,
    stream: usize,
}

impl Relay {
    pub(super) fn new(fds: Vec<OwnedFd>, mark: Option<String>) -> io::Result<(Self, Orders)> {
        let (sender, queue) = mpsc::channel();
        let bell = Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?);
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        epoll::add(&epoll, &bell, EventData::new_u64(BELL), EventFlags::IN)?;
        let sinks = fds
            .into_iter()
            .map(|fd| Sink { fd, merge: Merge::default(), due: Vec::new(), error: None })
            .collect();
        let orders = Orders { queue: sender, bell: bell.clone() };
        let (sources, paused, buffer) = (Vec::new(), Vec::new(), vec![0; 64 << 10]);
        Ok((
            Self {
                queue,
                bell,
                epoll,
                sinks,
                sources,
                open: 0,
                file_error: None,
                mark,
                paused,
                clock: Duration::ZERO,
                buffer,
            },
            orders,
        ))
    }

    /// Returns the job's exit status once it has been told to finish.
    pub(super) fn run(mut self) -> u8 {
        let mut events = Vec::with_capacity(64);
        let mut finish = None;
        while finish.is_none() || self.open > 0 {
            let deadline = self.sinks.iter().filter_map(|sink| sink.merge.deadline()).min();
            let left = deadline.and_then(|when| when.saturating_sub(self.clock).try_into().ok());
            let left = if finish.is_some() { Some(Default::default()) } else { left };
            let start = Instant::now();
            // An interrupted wait brings no events, and is made again.
            let waited = epoll::wait(&self.epoll, rustix::buffer::spare_capacity(&mut events), left.as_ref());
            self.clock += start.elapsed();
            if finish.is_some() && waited == Ok(0) {
                self.close_idle();
            }
            for event in events.drain(..) {
                match event.data.u64() {
                    BELL => finish = self.take_orders().or(finish),
                    index => self.read(index as usize),
                }
            }
            self.write();
        }
        self.conclude(finish.flatten())
    }

    fn take_orders(&mut self) -> Option<Option<Failure>> {
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        while let Ok(order) = self.queue.try_recv() {
            match order {
                Order::Attach { pipe, file, is_shown, sink, tag } => {
                    self.open += 1;
                    self.sources.push(Source {
                        pipe: Some(pipe),
                        file,
                        is_shown,
                        sink,
                        stream: self.sinks[sink].merge.open(tag),
                    });
                    self.listen(self.sources.len() - 1);
                }
                Order::Note(line) => self.note(&line),
                Order::Finish(failure) => return Some(failure),
            }
        }
        None
    }

    fn note(&mut self, line: &str) {
        let Some(Sink { merge, .. }) = self.sinks.first_mut() else { return };
        let stream = merge.open(String::new());
        merge.push(stream, line.as_bytes(), self.clock);
        merge.end(stream);
    }

    fn listen(&mut self, index: usize) {
        let Source { pipe: Some(pipe), sink, .. } = &self.sources[index] else { return };
        if let Err(error) = epoll::add(&self.epoll, pipe, EventData::new_u64(index as u64), EventFlags::IN) {
            self.sinks[*sink].error.get_or_insert(error);
        }
    }

    fn read(&mut self, index: usize) {
        let Source { pipe: Some(pipe), file, is_shown, sink, stream } = &mut self.sources[index] else {
            return;
        };
        let merge = &mut self.sinks[*sink].merge;
        let Ok(count @ 1..) = pipe.read(&mut self.buffer) else { return self.close(index) };
        if let Some(Err(error)) = file.as_ref().map(|file| write_all(file.as_fd(), &self.buffer[..count])) {
            self.file_error.get_or_insert(error);
            return self.close(index);
        }
        if *is_shown {
            merge.push(*stream, &self.buffer[..count], self.clock);
        }
        if merge.is_full(*stream) {
            let _ = epoll::delete(&self.epoll, pipe);
            self.paused.push(index);
        }
    }

    fn close(&mut self, index: usize) {
        let source = &mut self.sources[index];
        let Some(pipe) = source.pipe.take() else { return };
        // A rank that is being forked holds a copy, which would keep the pipe in the set.
        let _ = epoll::delete(&self.epoll, pipe);
        source.file = None;
        self.open -= 1;
        self.sinks[source.sink].merge.end(source.stream);
    }

    /// Closes the pipes that are empty and that only a process outside the job can be holding open.
    fn close_idle(&mut self) {
        for index in 0..self.sources.len() {
            if !self.paused.contains(&index) {
                self.close(index);
            }
        }
    }

    fn write(&mut self) {
        for sink in &mut self.sinks {
            sink.merge.take(self.clock, &mut sink.due);
            sink.error = sink.error.or_else(|| write_all(sink.fd.as_fd(), &sink.due).err());
            sink.due.clear();
        }
        if self.sinks.iter().any(|sink| sink.error.is_some()) {
            // The ranks get SIGPIPE at their next write, as if they had written there themselves.
            for index in 0..self.sources.len() {
                if self.sinks[self.sources[index].sink].error.is_some() {
                    self.close(index);
                }
            }
        }
        for index in std::mem::take(&mut self.paused) {
            let Source { sink, stream, .. } = self.sources[index];
            if self.sinks[sink].merge.is_full(stream) { self.paused.push(index) } else { self.listen(index) }
        }
    }

    fn conclude(mut self, mut failure: Option<Failure>) -> u8 {
        let broken_pipe = 128 + libc::SIGPIPE as u8;
        let error = self.file_error.or_else(|| self.sinks.iter().find_map(|sink| sink.error));
        match (error, failure.as_ref().map(|failure| failure.status)) {
            // A reader such as `head` has seen enough, which calls for no message.
            (Some(Errno::PIPE), Some(status)) if status == broken_pipe => return status,
            (Some(Errno::PIPE) | None, _) => {}
            (Some(_), Some(status)) if status != broken_pipe => {}
            (Some(error), _) => {
                failure = Some(Failure::new(1, format!("cannot write the job's output: {error}")))
            }
        }
        let Some(failure) = failure else { return 0 };
        self.note(&failure.line(self.mark.as_deref()));
        self.write();
        failure.status
    }
}

/// Writes everything, even to a descriptor that another program has made nonblocking.
fn write_all(fd: BorrowedFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[crate::system::blocking(fd, PollFlags::OUT, || rustix::io::write(fd, bytes))?..];
    }
    Ok(())
}
