//! Where to listen, what to publish, and the order in which to try a peer's addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;

use if_addrs::IfAddr;
use ipnet::IpNet;
use rustix::io::Errno;

use super::socket;
use crate::Error;
use crate::directory::host_name;

/// The most addresses that a process publishes. They take at most 20 bytes each.
const MOST: usize = 14;

/// One address of this host.
#[derive(Clone, Debug)]
pub(super) struct Local {
    pub(super) interface: String,
    /// The address, with the length of its subnet's prefix.
    pub(super) net: IpNet,
    pub(super) up: bool,
}

/// This host's addresses, except IPv6 link-local ones, which mean nothing on another host.
pub(super) fn locals() -> Result<Vec<Local>, Error> {
    let all = if_addrs::get_if_addrs().map_err(Error::while_trying("list the network interfaces"))?;
    let local = |found: if_addrs::Interface| {
        let prefix = match &found.addr {
            IfAddr::V4(address) => address.prefixlen,
            IfAddr::V6(address) => address.prefixlen,
        };
        Some(Local {
            net: IpNet::new(found.ip(), prefix).ok()?,
            up: found.is_oper_up(),
            interface: found.name,
        })
    };
    Ok(all.into_iter().filter_map(local).collect())
}

/// The addresses to publish: those that `wanted` names, else loopback alone or all that are up.
pub(super) fn choose(
    locals: &[Local],
    wanted: Option<&str>,
    loopback_only: bool,
) -> Result<Vec<IpAddr>, Error> {
    let with = |test: &dyn Fn(&Local) -> bool| -> Vec<IpAddr> {
        locals.iter().filter(|local| test(local)).map(|local| local.net.addr()).collect()
    };
    let Some(wanted) = wanted else {
        let mut chosen = with(&|local| !loopback_only && local.up && !local.net.addr().is_loopback());
        // A host may have dozens of bridges. Those of container runtimes are the ones to leave out.
        chosen
            .sort_by_key(|&ip| locals.iter().any(|local| local.net.addr() == ip && is_private_bridge(local)));
        chosen.truncate(MOST - 1);
        chosen.extend(with(&|local| local.net.addr().is_loopback()).first());
        return (!chosen.is_empty()).then_some(chosen).ok_or_else(|| {
            Error(format!("{} has no network interface that is up, not even loopback", host_name()))
        });
    };
    let mut chosen = Vec::new();
    for item in wanted.split(',').map(str::trim) {
        let subnet = item.parse().ok().or_else(|| item.parse::<IpAddr>().ok().map(IpNet::from));
        let named = with(&|local| match subnet {
            Some(subnet) => subnet.contains(&local.net.addr()),
            None => local.interface.eq_ignore_ascii_case(item),
        });
        chosen.extend(named.into_iter().filter(|ip| !chosen.contains(ip)).collect::<Vec<_>>());
    }
    chosen.truncate(MOST);
    if chosen.is_empty() {
        let all: Vec<_> = locals.iter().map(|local| format!("{} ({})", local.interface, local.net)).collect();
        return Err(Error(format!(
            "HEADWAY_INTERFACE={wanted:?} matches no address of {}; name one of its interfaces or subnets: {}",
            host_name(),
            all.join(", ")
        )));
    }
    Ok(chosen)
}

fn is_private_bridge(local: &Local) -> bool {
    ["docker", "br-", "virbr", "veth", "cni"].iter().any(|prefix| local.interface.starts_with(prefix))
}

/// Listens for `chosen`: at each address if `exactly`, else once for each family. Gives the listeners and
/// the addresses that reach them.
pub(super) fn listen(
    chosen: &[IpAddr],
    exactly: bool,
    ports: Option<&RangeInclusive<u16>>,
) -> Result<(Vec<OwnedFd>, Vec<SocketAddr>), Error> {
    let bound_as = |ip: IpAddr| match ip {
        _ if exactly => ip,
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let mut listeners: Vec<(IpAddr, OwnedFd, u16)> = Vec::new();
    let mut published = Vec::new();
    let mut failure = None;
    for &ip in chosen {
        let at = bound_as(ip);
        if !listeners.iter().any(|listener| listener.0 == at) {
            match listen_within(at, ports) {
                Ok((listener, port)) => listeners.push((at, listener, port)),
                // An address may be listed before it can be used, as while IPv6 looks for duplicates.
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        published
            .extend(listeners.iter().find(|listener| listener.0 == at).map(|l| SocketAddr::new(ip, l.2)));
    }
    match failure {
        Some((errno, error)) if published.is_empty() || errno != Errno::ADDRNOTAVAIL => Err(error),
        _ => Ok((listeners.into_iter().map(|listener| listener.1).collect(), published)),
    }
}

fn listen_within(ip: IpAddr, ports: Option<&RangeInclusive<u16>>) -> Result<(OwnedFd, u16), (Errno, Error)> {
    let mut tries = ports.cloned().unwrap_or(0..=0).map(|port| socket::listen(SocketAddr::new(ip, port)));
    let outcome =
        tries.find(|tried| !matches!(tried, Err(Errno::ADDRINUSE))).unwrap_or(Err(Errno::ADDRINUSE));
    outcome.map_err(|errno| {
        let why = match (errno, ports) {
            (Errno::ADDRINUSE, Some(ports)) => format!(
                "every port from {} to {} is taken; give HEADWAY_PORTS a port for each rank of the host",
                ports.start(),
                ports.end()
            ),
            _ => socket::explain(errno),
        };
        (errno, Error(format!("cannot listen at {ip} on {}: {why}", host_name())))
    })
}

/// How likely an address is to lead to the peer, the likeliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Odds {
    /// It has led to the peer's host before, or the peer is on this host.
    Proven,
    /// It is in one of this host's subnets.
    Near,
    /// It needs a router.
    Far,
    /// This host has it too, so it leads to the peer only if two host names mean one machine.
    Own,
}

pub(super) fn odds(locals: &[Local], ip: IpAddr, same_host: bool, proven: Option<IpAddr>) -> Odds {
    if proven == Some(ip) || (same_host && ip.is_loopback()) {
        Odds::Proven
    } else if locals.iter().any(|local| local.net.addr() == ip) || ip.is_loopback() {
        Odds::Own
    } else if locals.iter().any(|local| local.up && local.net.contains(&ip)) {
        Odds::Near
    } else {
        Odds::Far
    }
}
