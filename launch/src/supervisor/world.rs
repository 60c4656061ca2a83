//! The ranks of one `MPI_COMM_WORLD`: serves their PMI requests and judges their exits.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::SendFlags;
use rustix::process::Pid;

use super::failure::{CRASHES, Failure};
use super::listener::Listener;
use super::prepare::Prepared;
use super::upstream::Upstream;
use crate::descriptors;
use crate::pmi::server::{Answer, Server, Stage};
use crate::pmi::{Line, Lines, MAX_LINE, MAX_REQUEST};

/// Runs the command that follows it, and prints the stack if that crashes.
const DEBUGGER: &str = "gdb -q -batch -ex run -ex bt --args";

/// Its ranks are counted from the first that it has, which is not the job's first if it has a launcher upstream.
pub(super) struct World {
    server: Server,
    pub(super) listener: Listener,
    pub(super) upstream: Option<Arc<Upstream>>,
    ranks: Vec<Rank>,
    /// The job's number for the first.
    first: usize,
    /// The ranks that have not been reaped.
    running: HashMap<Pid, usize>,
    /// The first rank to have ended, after which no barrier can finish.
    departed: Option<usize>,
    /// Whether its rank has come to a barrier upstream.
    pub(super) has_waited: bool,
    command_line: Option<[String; 2]>,
}

struct Rank {
    /// `None` once it has been reaped.
    pid: Option<Pid>,
    /// `None` once it has closed.
    socket: Option<UnixStream>,
    lines: Lines<MAX_REQUEST>,
    /// The descriptors that came with its last request.
    passed: Vec<OwnedFd>,
}

/// What the supervisor must know of a rank's requests.
pub(super) enum News {
    /// Every rank has come to a barrier, so all have initialised.
    Assembled,
    /// The standard output and error of a rank that this one spawns.
    Pipes {
        spawned: u32,
        pipes: Vec<OwnedFd>,
    },
    /// The rank has come to its first barrier upstream.
    Waits,
    Failed(Failure),
}

impl World {
    /// The ranks of a spawn get a `greeting`.
    pub(super) fn new(job: &Prepared, greeting: Option<&[u8]>) -> io::Result<Self> {
        let mut server = Server::new(job.appnums());
        server.universe = job.plan.universe;
        greeting.into_iter().for_each(|greeting| server.set_parent(greeting));
        Ok(Self {
            server,
            listener: Listener::open()?,
            upstream: None,
            ranks: Vec::new(),
            first: job.ranks[0].part.rank,
            running: HashMap::new(),
            departed: None,
            has_waited: false,
            command_line: job.plan.command_line.clone(),
        })
    }

    /// Takes on the next rank.
    pub(super) fn add(&mut self, pid: Pid, socket: UnixStream) {
        self.running.insert(pid, self.ranks.len());
        self.ranks.push(Rank {
            pid: Some(pid),
            socket: Some(socket),
            lines: Lines::default(),
            passed: Vec::new(),
        });
    }

    /// The ranks that have not been reaped.
    pub(super) fn running(&self) -> impl Iterator<Item = (usize, Pid)> {
        self.ranks.iter().enumerate().filter_map(|(rank, entry)| Some((rank, entry.pid?)))
    }

    pub(super) fn count_running(&self) -> usize {
        self.running.len()
    }

    pub(super) fn rank_of(&self, pid: Pid) -> Option<usize> {
        self.running.get(&pid).copied()
    }

    /// The job's number for `rank`.
    pub(super) fn number(&self, rank: usize) -> usize {
        self.first + rank
    }

    /// Answers a request to the listener, and returns the rank that has a new socket by that.
    pub(super) fn reconnect(&mut self) -> Option<usize> {
        let (number, back) = self.listener.next()?;
        let is_free = |&rank: &usize| rank < self.ranks.len() && !self.has_initialised(rank);
        let rank = number.checked_sub(self.first).filter(is_free)?;
        let (socket, theirs) = UnixStream::pair().ok()?;
        socket.set_nonblocking(true).ok()?;
        descriptors::send(back, &[0], &[theirs.as_fd()]).ok()?;
        self.ranks[rank].socket = Some(socket);
        Some(rank)
    }

    /// Passes on what the launcher upstream has sent, and says whether more may come.
    pub(super) fn pass_answers(&self) -> bool {
        let socket = self.ranks.first().and_then(|rank| rank.socket.as_ref());
        self.upstream.as_ref().is_some_and(|upstream| upstream.answer(socket))
    }

    pub(super) fn has_initialised(&self, rank: usize) -> bool {
        matches!(self.server.stage(rank), Stage::Initialised | Stage::InBarrier)
    }

    pub(super) fn socket(&self, rank: usize) -> Option<BorrowedFd<'_>> {
        self.ranks[rank].socket.as_ref().map(AsFd::as_fd)
    }

    pub(super) fn name(&self, rank: usize) -> String {
        format!("{}rank {}", if self.server.is_spawned() { "spawned " } else { "" }, self.number(rank))
    }

    /// Answers what `rank` has sent so far.
    pub(super) fn serve(&mut self, rank: usize) -> Vec<News> {
        self.receive(rank);
        let mut news = Vec::new();
        loop {
            match self.ranks[rank].lines.take() {
                Ok(Some(request)) => news.extend(self.answer(rank, &request)),
                Ok(None) => return news,
                Err(error) => news.push(self.hang_up(rank, &error.to_string())),
            }
        }
    }

    /// One read is enough: a rank has at most three requests unanswered.
    fn receive(&mut self, rank: usize) {
        let Rank { socket: open, lines, passed, .. } = &mut self.ranks[rank];
        let mut bytes = [0; 4 * MAX_LINE];
        match open.as_ref().map(|socket| descriptors::receive(socket, &mut bytes)) {
            Some(Ok((count @ 1.., descriptors))) => {
                lines.push(&bytes[..count]);
                passed.extend(descriptors);
            }
            Some(Err(Errno::AGAIN)) => {}
            _ => *open = None,
        }
    }

    fn answer(&mut self, rank: usize, request: &Line) -> Option<News> {
        if let Some((upstream, socket)) = self.upstream.as_ref().zip(self.ranks[rank].socket.as_ref())
            && Upstream::takes(request)
        {
            // The server only notes how far the rank has come, unless it has something against that.
            let is_step = ["init", "finalize"].contains(&request.command());
            if !is_step || self.server.answer(rank, request) != Answer::Garbled {
                upstream.ask(request, socket);
                if request.command() == "barrier_in" && !std::mem::replace(&mut self.has_waited, true) {
                    return Some(News::Waits);
                }
                return is_step.then_some(News::Assembled);
            }
        }
        match self.server.answer(rank, request) {
            Answer::Reply(line) => {
                self.reply(rank, &line);
                None
            }
            Answer::ReplyToAll(line) => {
                (0..self.ranks.len()).for_each(|rank| self.reply(rank, line));
                Some(News::Assembled)
            }
            Answer::Carry { spawned } => {
                let pipes = std::mem::take(&mut self.ranks[rank].passed);
                // Only mpiexec carries output, and only while it has descriptors left to take the pipes.
                let carried = !self.server.is_spawned() && pipes.len() == 2;
                self.reply(rank, if carried { "cmd=carry_result rc=0" } else { "cmd=carry_result rc=-1" });
                carried.then_some(News::Pipes { spawned, pipes })
            }
            Answer::Wait => self.stranded().map(News::Failed),
            Answer::Abort { code, reason } => {
                let cause = format!("{} {}", self.name(rank), crate::aborted(code, &reason));
                Some(News::Failed(Failure::new(crate::abort_status(code), cause)))
            }
            Answer::Garbled if request.command() == "init" => {
                Some(self.hang_up(rank, "a second program initialised MPI before the first had finalized"))
            }
            Answer::Garbled => {
                Some(self.hang_up(rank, &format!("it sent {:?}", format!("{:.40}", request.0))))
            }
        }
    }

    /// A rank that cannot take its reply has died, or will hear that its launcher is lost.
    fn reply(&mut self, rank: usize, line: &str) {
        let line = format!("{line}\n");
        if let Some(socket) = &self.ranks[rank].socket
            && rustix::net::send(socket, line.as_bytes(), SendFlags::NOSIGNAL) != Ok(line.len())
        {
            let _ = socket.shutdown(std::net::Shutdown::Write);
        }
    }

    fn hang_up(&mut self, rank: usize, problem: &str) -> News {
        self.ranks[rank].socket = None;
        self.ranks[rank].lines = Lines::default();
        News::Failed(Failure::new(1, format!("{} misused its PMI socket: {problem}", self.name(rank))))
    }

    /// Notes that `rank` has ended, and says whether that fails the job.
    pub(super) fn exited(&mut self, rank: usize, status: ExitStatus) -> Option<Failure> {
        self.ranks[rank].pid.take().map(|pid| self.running.remove(&pid));
        self.departed.get_or_insert(rank);
        let name = self.name(rank);
        let unfinished = || Failure::new(1, format!("{name} exited without calling MPI_Finalize"));
        let advice = self.advice(rank, status);
        Failure::of_process(&name, status)
            .map(|failure| Failure::new(failure.status, failure.cause + &advice.unwrap_or_default()))
            .or_else(|| self.has_initialised(rank).then(unfinished))
            .or_else(|| self.stranded())
    }

    /// How to get the backtrace of a rank, if it has crashed.
    fn advice(&self, rank: usize, status: ExitStatus) -> Option<String> {
        let signal = status.signal().or(status.code().map(|code| code - 128))?;
        let how = match &self.command_line {
            _ if status.code().is_some() => format!("put `{DEBUGGER}` before the program in its script"),
            Some([name, line]) => format!("run: {name} -gtool '{DEBUGGER}:{}' {line}", self.number(rank)),
            None => format!("start it as `{DEBUGGER} PROGRAM`"),
        };
        CRASHES.contains(&signal).then(|| format!("; for a backtrace {how}"))
    }

    /// The failure of a job in which ranks wait for one that has gone.
    fn stranded(&self) -> Option<Failure> {
        let gone = self.name(self.departed.filter(|_| self.server.barrier_is_open())?);
        Some(Failure::of_absence(&gone))
    }
}
