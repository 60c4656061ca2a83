//! The requests of PMI 1.1, from a rank's side.

use std::os::fd::BorrowedFd;

use rustix::io::{FdFlags, fcntl_setfd};

use super::launcher::{Kind, Launcher, Welcome};
use super::socket::Socket;
use crate::pmi::mapping::Mapping;
use crate::pmi::{MAPPING_KEY, MAX_LINE, OWN_LAUNCHER, PARENT_KEY};
use crate::{LaunchError, variables};

/// An initialised connection to a launcher.
pub(super) struct Client {
    socket: Socket,
    /// The name of the job's key-value space.
    space: String,
    /// How many bytes of a value one line carries, written in hexadecimal.
    piece: usize,
    /// Whether the launcher is Headway's `mpiexec`.
    own_launcher: bool,
}

impl Client {
    /// Greets the launcher on the inherited descriptor `fd`.
    pub(super) fn connect(fd: i32, rank: u32, size: u32) -> Result<(Self, Welcome), LaunchError> {
        // SAFETY: the launcher handed this descriptor over for the life of the process and nothing here
        // closes it. If a wrapper did, the next call says so and the descriptor is not used again.
        let inherited = unsafe { BorrowedFd::borrow_raw(fd) };
        rustix::net::sockopt::socket_type(inherited)
            .and_then(|_| fcntl_setfd(inherited, FdFlags::CLOEXEC))
            .map_err(|_| LaunchError::Environment {
            variable: variables::FD,
            problem: "is not an open socket: a wrapper closed it, or another rank started this process"
                .into(),
        })?;
        let socket = Socket::new(inherited);
        let greeting = socket.call("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init")?;
        let limit = socket.call("cmd=get_maxes", "maxes")?.number("vallen_max").unwrap_or(MAX_LINE);
        // Slurm answers -1.
        let appnum = socket.call("cmd=get_appnum", "appnum")?.number("appnum").unwrap_or(0);
        let peer = crate::system::peer_pid(inherited);
        let ancestor = peer.and_then(|peer| {
            std::env::var(variables::ANCESTOR).ok()?.strip_prefix(&format!("{peer}:"))?.parse().ok()
        });
        let space = socket.call("cmd=get_my_kvsname", "my_kvsname")?.get("kvsname").unwrap_or("").to_owned();
        // The rest of a `put` line, with the longest key and a value's length, takes under 128 bytes.
        let room = limit.saturating_sub(8).min(MAX_LINE.saturating_sub(128 + space.len()));
        let own_launcher = greeting.get(OWN_LAUNCHER.0) == Some(OWN_LAUNCHER.1);
        let kind = if own_launcher { Kind::Own } else { ancestor.map_or(Kind::Other, |_| Kind::Relayed) };
        let client = Self { socket, space: space.clone(), piece: (room / 2).max(1), own_launcher };
        let hosts = client.hosts(size)?;
        Ok((client, Welcome { rank, hosts, name: space, appnum, launcher_pid: ancestor.or(peer), kind }))
    }

    /// The host of each of `size` ranks.
    fn hosts(&self, size: u32) -> Result<Mapping, LaunchError> {
        let mapped = self.get_text(MAPPING_KEY)?.and_then(|text| Mapping::parse(&text, size));
        // With no mapping it is safe, if slower, to take every rank for a host of its own.
        Ok(mapped.unwrap_or_else(|| (0..size).collect()))
    }

    /// Gives `value` as numbered pieces, the first of which starts with the length and an `x`.
    fn write(
        &self,
        value: &[u8],
        piece: impl Fn(usize, &str) -> Result<(), LaunchError>,
    ) -> Result<(), LaunchError> {
        let (first, rest) = value.split_at(value.len().min(self.piece));
        let first = format!("{}x{}", value.len(), hex::encode(first));
        let texts = [first].into_iter().chain(rest.chunks(self.piece).map(hex::encode));
        // The first goes last, so that whoever finds it finds them all.
        Vec::from_iter(texts).iter().enumerate().rev().try_for_each(|(index, text)| piece(index, text))
    }

    fn read(
        &self,
        key: &str,
        piece: impl Fn(usize) -> Result<Option<String>, LaunchError>,
    ) -> Result<Option<Vec<u8>>, LaunchError> {
        let Some(first) = piece(0)? else { return Ok(None) };
        let garbled =
            || LaunchError::Refused { request: format!("get {key}"), reply: "a garbled value".into() };
        let (length, text) = first.split_once('x').ok_or_else(garbled)?;
        let length: usize =
            length.parse().ok().filter(|&length| length <= super::MAX_VALUE).ok_or_else(garbled)?;
        let mut text = text.to_owned();
        for index in 1..length.div_ceil(self.piece) {
            text += &piece(index)?.ok_or_else(garbled)?;
        }
        hex::decode(text).ok().filter(|value| value.len() == length).map(Some).ok_or_else(garbled)
    }

    fn get_text(&self, key: &str) -> Result<Option<String>, LaunchError> {
        let reply =
            self.socket.exchange(&format!("cmd=get kvsname={} key={key}", self.space), &[], "get_result")?;
        Ok(reply.get("value").filter(|_| reply.succeeded()).map(str::to_owned))
    }
}

impl Launcher for Client {
    fn put(&self, key: &str, value: &[u8]) -> Result<(), LaunchError> {
        self.write(value, |index, text| {
            let request = format!("cmd=put kvsname={} key={key}.{index} value={text}", self.space);
            self.socket.call(&request, "put_result").map(drop)
        })
    }

    /// Other launchers hold a value back until a barrier, but pass the name of a service on at once.
    fn post(&self, key: &str, value: &[u8]) -> Result<(), LaunchError> {
        if self.own_launcher {
            return self.put(key, value);
        }
        self.write(value, |index, text| {
            let request = format!("cmd=publish_name service={}.{key}.{index} port={text}", self.space);
            self.socket.call(&request, "publish_result").map(drop)
        })
    }

    fn get(&self, _: Option<u32>, key: &str) -> Result<Option<Vec<u8>>, LaunchError> {
        self.read(key, |index| self.get_text(&format!("{key}.{index}")))
    }

    fn find(&self, from: Option<u32>, key: &str) -> Result<Option<Vec<u8>>, LaunchError> {
        let put = self.get(from, key)?;
        if put.is_some() || self.own_launcher {
            return Ok(put);
        }
        self.read(key, |index| {
            let request = format!("cmd=lookup_name service={}.{key}.{index}", self.space);
            let reply = self.socket.exchange(&request, &[], "lookup_result")?;
            Ok(reply.get("port").filter(|_| reply.succeeded()).map(str::to_owned))
        })
    }

    fn parent(&self) -> Result<Option<Vec<u8>>, LaunchError> {
        let text = if self.own_launcher { self.get_text(PARENT_KEY)? } else { None };
        Ok(text.and_then(|text| hex::decode(text).ok()))
    }

    fn carry_output(&self, rank: usize, pipes: [BorrowedFd; 2]) -> bool {
        let pass = || self.socket.exchange(&format!("cmd=carry_output rank={rank}"), &pipes, "carry_result");
        self.own_launcher && pass().is_ok_and(|reply| reply.succeeded())
    }

    fn barrier(&self) -> Result<(), LaunchError> {
        self.socket.call("cmd=barrier_in", "barrier_out").map(drop)
    }

    fn finalize(&self) -> Result<(), LaunchError> {
        self.socket.call("cmd=finalize", "finalize_ack").map(drop)
    }

    fn abort(&self, code: i32, reason: Option<&str>) -> Result<(), LaunchError> {
        let reason = reason.map(|reason| format!(" reason={}", hex::encode(reason))).unwrap_or_default();
        self.socket.send(&format!("cmd=abort exitcode={code}{reason}"), &[])
    }

    fn universe_size(&self) -> Option<u32> {
        self.socket
            .call("cmd=get_universe_size", "universe_size")
            .ok()?
            .number("size")
            .filter(|&size| size > 0)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::os::fd::IntoRawFd;
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::pmi::Line;
    use crate::pmi::server::{Answer, Server};

    #[test]
    fn a_mapping_far_longer_than_the_launchers_own_limit_is_taken() {
        const HOSTS: u32 = 100_000;
        let blocks = String::from_iter((0..HOSTS).map(|host| format!(",({host},1,{})", 1 + host % 2)));
        let (ours, theirs) = UnixStream::pair().unwrap();
        std::thread::spawn(move || {
            let mut server = Server::new(0..1);
            server.answer(0, &Line(format!("cmd=put key={MAPPING_KEY} value=(vector{blocks})")));
            for request in BufReader::new(&theirs).lines() {
                let Answer::Reply(reply) = server.answer(0, &Line(request.unwrap())) else { return };
                writeln!(&theirs, "{reply}").unwrap();
            }
        });
        let expected = Vec::from_iter((0..HOSTS).flat_map(|host| vec![host; 1 + host as usize % 2]));
        let (client, welcome) = Client::connect(ours.into_raw_fd(), 0, expected.len() as u32).unwrap();
        assert!(welcome.hosts.hosts() == expected);
        client.finalize().unwrap();
    }
}
