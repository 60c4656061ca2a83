//! The chosen port, opened: what all connections share, sized by the device and the locked-memory limit.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use headway_settings::Settings;

use super::budget::{Budget, FEWEST_SLOTS, MORE_LOCKED_MEMORY, locked_memory_limit};
use super::choice::{self, Choice};
use super::ibv::{CompletionQueue, Domain, PairAddress, Path, QueuePair, ReceiveQueue};
use super::inbox::Inbox;
use super::outbox::Outbox;
use super::partition;
use super::slots::{INLINE, Slots};
use crate::Error;

/// The exponent of the shortest retransmission time at which a silent peer is given `patience`.
fn timeout_exponent(patience: Duration) -> u8 {
    let units = patience.as_nanos().div_ceil(4096 * u128::from(Path::TRIES));
    units.next_power_of_two().ilog2().clamp(8, 31) as u8
}

fn set_up_error(choice: &Choice, cause: io::Error) -> Error {
    Error(match cause.raw_os_error() {
        Some(libc::ENOMEM | libc::EPERM) => format!("cannot set up {choice}: {cause}; {MORE_LOCKED_MEMORY}"),
        _ => format!("cannot set up {choice}: {cause}"),
    })
}

pub struct Adapter {
    pub choice: Choice,
    /// Its partition is that of a link to this port itself.
    pub path: Path,
    pub partition_keys: Vec<u16>,
    pub budget: Budget,
    pub completions: Arc<CompletionQueue>,
    pub receives: Arc<ReceiveQueue>,
    pub domain: Arc<Domain>,
}

impl Adapter {
    /// Opens the best port. `rank` spreads the ranks of a host over the device's interrupts.
    pub fn open(settings: &Settings, rank: u32, job_size: u32) -> Result<(Self, Inbox, Outbox), Error> {
        let (found, mut devices) = choice::survey();
        let choice = choice::choose(&found, settings)?;
        let failed = |cause| set_up_error(&choice, cause);
        let device = devices.swap_remove(choice.device).expect("only an open device has ports");
        let (limits, port) = (device.limits, choice.port.number);
        let partition_keys = device.partition_keys(&choice.port);
        let path = Path {
            port,
            partition: partition::agree(&partition_keys, &partition_keys).unwrap_or(0),
            gid_index: choice.gid.index as u8,
            traffic_class: settings.verbs_traffic_class,
            service_level: settings.verbs_service_level,
            reads: limits.max_qp_init_rd_atom.clamp(1, 16) as u8,
            has_atomics: device.has_atomics(),
            timeout_exponent: timeout_exponent(settings.verbs_timeout),
        };
        let domain = Domain::new(device).map_err(failed)?;

        // A queue pair for each other rank, and one for memory windows.
        let mut budget = Budget::new(locked_memory_limit(), job_size as usize);
        budget.depth = budget.depth.min(limits.max_qp_wr as usize);
        let supported = (limits.max_srq_wr as usize / 2).min(limits.max_cqe as usize / 16);
        let mut count = budget.slots.min(supported).max(FEWEST_SLOTS);
        let (incoming, outgoing) = loop {
            match Slots::new(&domain, 2 * count).and_then(|r| Ok((r, Slots::new(&domain, count)?))) {
                Ok(slots) => break slots,
                Err(_) if count > FEWEST_SLOTS => count = (count / 4).max(FEWEST_SLOTS),
                Err(cause) => return Err(failed(cause)),
            }
        };

        let receives = ReceiveQueue::new(&domain, incoming.count()).map_err(failed)?;
        let wanted = (incoming.count() + Outbox::wanted_room(count)).min(limits.max_cqe as usize);
        let completions = CompletionQueue::new(&domain, wanted, rank).map_err(failed)?;
        let room = completions.capacity().saturating_sub(incoming.count().min(receives.capacity));
        let outbox = Outbox::new(outgoing, room)
            .ok_or_else(|| failed(io::Error::other("its completion queues are too short")))?;
        let inbox = Inbox::new(receives.clone(), incoming).map_err(failed)?;
        Ok((Self { choice, path, partition_keys, budget, completions, receives, domain }, inbox, outbox))
    }

    /// A new queue pair that reports to `completions`, and what the other end must know of it.
    pub fn pair(
        &self,
        completions: &Arc<CompletionQueue>,
        depth: usize,
    ) -> Result<(QueuePair, PairAddress), Error> {
        let failed = |cause| set_up_error(&self.choice, cause);
        let pair =
            QueuePair::new(&self.domain, completions, &self.receives, depth, INLINE).map_err(failed)?;
        let mut random = [0; 4];
        rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())
            .map_err(|errno| failed(errno.into()))?;
        let Choice { port, gid, .. } = &self.choice;
        let address = PairAddress {
            pair: pair.number,
            first_packet: u32::from_ne_bytes(random) >> 8,
            lid: port.lid,
            gid: gid.address.octets(),
            needs_gid: port.needs_gid || gid.index != 0,
            mtu: port.mtu,
            longest_message: port.longest_message,
            reads: self.domain.device.limits.max_qp_rd_atom.clamp(1, 16) as u8,
        };
        Ok((pair, address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tries_last_at_least_as_long_as_asked_and_under_twice_that() {
        for seconds in [0.1, 1.0, 3.0, 30.0, 3600.0] {
            let exponent = timeout_exponent(Duration::from_secs_f64(seconds));
            let lasting = 4.096e-6 * f64::from(1u32 << exponent) * f64::from(Path::TRIES);
            assert!((seconds..2.0 * seconds).contains(&lasting), "{seconds} s became {lasting} s");
        }
        // The exponent 0 would mean no time-out at all.
        assert_eq!(timeout_exponent(Duration::ZERO), 8);
    }
}
