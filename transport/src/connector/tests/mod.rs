//! Connectors on loopback: one socket for each call, whoever else comes.

mod rules;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use super::listeners::Address;
use super::*;
use crate::LocalRoster;

const TO_0: Call = Call { peer: Peer(0), purpose: 0 };
const TO_1: Call = Call { peer: Peer(1), purpose: 0 };

fn connector(rank: usize, job: u64, secret: u8, settings: &Settings) -> Result<Connector, Error> {
    let roster = LocalRoster::job(vec![0; 2]).remove(rank);
    Connector::new(
        Arc::new(Directory::new(roster, job, [secret; 32])),
        settings,
        true,
        Box::new(|card| Ok(card.tcp.clone())),
    )
}

fn pair() -> [Connector; 2] {
    [0, 1].map(|rank| connector(rank, 7, 1, &Settings::default()).unwrap())
}

/// Polls each connector when its descriptor is readable, until they have given `count` outcomes.
fn outcomes(connectors: &mut [Connector], count: usize) -> Vec<Outcome> {
    let (poller, mut found) = (Poller::new().unwrap(), Vec::new());
    (0..)
        .zip(&*connectors)
        .for_each(|(n, connector)| poller.add(connector.descriptor(), n, Interest::IN).unwrap());
    while found.len() < count {
        poller.await_readable();
        poller.look(&mut Ready::new()).for_each(|n| found.extend(connectors[n as usize].poll()));
    }
    found
}

fn assert_joined(connectors: &mut [Connector]) {
    let ends: Vec<_> =
        outcomes(connectors, 2).into_iter().map(|(_, end)| TcpStream::from(end.unwrap())).collect();
    assert_eq!(ends.len(), 2);
    assert_eq!(ends[0].local_addr().unwrap(), ends[1].peer_addr().unwrap());
}

fn failure(connectors: &mut [Connector]) -> String {
    outcomes(connectors, 1).remove(0).1.unwrap_err().0
}

fn address(addresses: &[SocketAddr]) -> Vec<u8> {
    postcard::to_stdvec(&Address { listeners: addresses.to_vec(), probe_port: None }).unwrap()
}

#[test]
fn both_ends_keep_the_same_socket_however_their_dials_cross() {
    for order in 0..64 {
        let mut connectors = pair();
        let (first, second) = (order & 1, 1 - (order & 1));
        let addresses = [0, 1].map(|n| connectors[n].address());
        connectors[first].dial_at([TO_0, TO_1][second], Ok(addresses[second].clone()));
        for step in 1..6 {
            let connector = &mut connectors[order >> step & 1];
            connector.outcomes = connector.poll();
            connector.timer.set(Some(Duration::ZERO));
        }
        connectors[second].dial_at([TO_0, TO_1][first], Ok(addresses[first].clone()));
        assert_joined(&mut connectors);
        assert!(
            connectors.iter_mut().all(|connector| connector.poll().is_empty() && connector.dials.is_empty())
        );
    }
}

#[test]
fn a_silent_address_and_another_job_listed_first_are_passed_over() {
    let [zero, one] = pair();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let other = connector(1, 8, 2, &Settings::default()).unwrap();
    let listed = address(&[
        silent.local_addr().unwrap(),
        other.listeners.address.listeners[0],
        one.listeners.address.listeners[0],
    ]);
    let mut connectors = [zero, one, other];
    connectors[0].dial_at(TO_1, Ok(listed));
    assert_joined(&mut connectors);
}

#[test]
fn garbage_and_a_crowd_of_silent_connections_keep_no_peer_out() {
    let mut connectors = pair();
    let door = connectors[1].listeners.address.listeners[0];
    let mut crowd: Vec<_> = (0..200).map(|_| TcpStream::connect(door).unwrap()).collect();
    crowd[0].write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    crowd[1].write_all(b"HEADWAY\0\x01").unwrap();
    connectors[0].dial_at(TO_1, Ok(address(&[door])));
    assert_joined(&mut connectors);
    assert!(connectors[1].attempts.len() <= 128);
}

#[test]
fn a_wrong_secret_or_a_wrong_rank_is_refused() {
    for (rank, job, secret) in [(1, 7, 2), (1, 8, 1), (0, 7, 1)] {
        let mut connectors =
            [connector(0, 7, 1, &Settings::default()), connector(rank, job, secret, &Settings::default())]
                .map(Result::unwrap);
        connectors[0].dial_at(TO_1, Ok(connectors[1].address()));
        assert!(failure(&mut connectors).contains("another process answers there"));
        assert!(connectors[1].settled.is_empty());
    }
}

#[test]
fn another_version_is_named_and_told_this_one() {
    let [mut zero, _] = pair();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    zero.dial_at(TO_1, Ok(address(&[listener.local_addr().unwrap()])));
    let (mut newer, _) = listener.accept().unwrap();
    newer.write_all(b"HEADWAY\0\x09\0\0\0").unwrap();
    let why = failure(&mut [zero]);
    assert!(why.contains("version 9") && why.contains(&format!("version {VERSION}")), "{why}");
    let mut told = [0; 12];
    newer.read_exact(&mut told).unwrap();
    assert_eq!(told[8..], VERSION.to_le_bytes());
}

#[test]
fn a_dialler_that_was_dropped_for_being_slow_dials_again() {
    let mut connectors = pair();
    connectors[0].dial_at(TO_1, Ok(connectors[1].address()));
    while connectors[1].attempts.is_empty() {
        connectors[1].poller.await_readable();
        connectors[1].poll();
    }
    connectors[1].tend_strangers(Instant::now() + Duration::from_secs(11));
    assert!(connectors[1].attempts.is_empty());
    assert_joined(&mut connectors);
}

#[test]
fn a_peer_that_has_gone_fails_the_dial() {
    let [mut zero, mut one] = pair();
    one.close(&[]);
    zero.dial_at(TO_1, Ok(one.address()));
    assert!(failure(&mut [zero]).contains(&one.listeners.address.listeners[0].to_string()));
}

#[test]
fn a_listener_whose_queue_is_full_is_waited_for() {
    let settings = Settings { link_timeout: Duration::from_millis(600), ..Settings::default() };
    let mut connectors = [0, 1].map(|rank| connector(rank, 7, 1, &settings).unwrap());
    rustix::net::listen(&connectors[1].listeners.sockets[0], 0).unwrap();
    let _only_place = TcpStream::connect(connectors[1].listeners.address.listeners[0]).unwrap();
    connectors[0].dial_at(TO_1, Ok(connectors[1].address()));
    let start = Instant::now();
    while start.elapsed() < 3 * settings.link_timeout {
        connectors[0].poller.await_readable();
        assert!(connectors[0].poll().is_empty());
    }
    assert_joined(&mut connectors);
}

#[test]
fn a_range_of_ports_is_kept_to() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let within = |ports| connector(0, 7, 1, &Settings { ports: Some(ports), ..Settings::default() });
    assert!(within(port..=port).err().unwrap().0.contains("HEADWAY_PORTS"));
    let found = within(port..=u16::MAX).unwrap().listeners.address.listeners[0];
    assert!(found.ip().is_loopback() && found.port() > port);
}
