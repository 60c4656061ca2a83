//! The ranks of one `MPI_COMM_WORLD`: serves their PMI requests and judges their exits.

use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;

use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendFlags, recvmsg};
use rustix::process::Pid;

use super::failure::Failure;
use crate::pmi::server::{Answer, Server, Stage};
use crate::pmi::{Line, Lines, MAX_LINE, MAX_REQUEST};

pub(super) struct World {
    server: Server,
    ranks: Vec<Rank>,
    /// The first rank to have ended, after which no barrier can finish.
    departed: Option<usize>,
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
    Failed(Failure),
}

impl World {
    pub(super) fn new(server: Server) -> Self {
        Self { server, ranks: Vec::new(), departed: None }
    }

    /// Takes on the next rank.
    pub(super) fn add(&mut self, pid: Pid, socket: UnixStream) {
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

    pub(super) fn has_initialised(&self, rank: usize) -> bool {
        matches!(self.server.stage(rank), Stage::Initialised | Stage::InBarrier)
    }

    pub(super) fn socket(&self, rank: usize) -> Option<BorrowedFd<'_>> {
        self.ranks[rank].socket.as_ref().map(AsFd::as_fd)
    }

    fn name(&self, rank: usize) -> String {
        format!("{}rank {rank}", if self.server.is_spawned() { "spawned " } else { "" })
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
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut read = |socket| {
            recvmsg(socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, RecvFlags::CMSG_CLOEXEC)
        };
        match open.as_ref().map(|socket| read(socket).map(|message| message.bytes)) {
            Some(Ok(count @ 1..)) => lines.push(&bytes[..count]),
            Some(Err(Errno::AGAIN)) => {}
            _ => *open = None,
        }
        if let Some(RecvAncillaryMessage::ScmRights(descriptors)) = control.drain().next() {
            *passed = descriptors.collect();
        }
    }

    fn answer(&mut self, rank: usize, request: &Line) -> Option<News> {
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
        self.ranks[rank].pid = None;
        self.departed.get_or_insert(rank);
        let name = self.name(rank);
        let unfinished = || Failure::new(1, format!("{name} exited without calling MPI_Finalize"));
        Failure::of_process(&name, status)
            .or_else(|| self.has_initialised(rank).then(unfinished))
            .or_else(|| self.stranded())
    }

    /// The failure of a job in which ranks wait for one that has gone.
    fn stranded(&self) -> Option<Failure> {
        let gone = self.name(self.departed.filter(|_| self.server.barrier_is_open())?);
        Some(Failure::new(
            1,
            format!("{gone} exited without calling MPI_Init, and other ranks wait for it there"),
        ))
    }
}
