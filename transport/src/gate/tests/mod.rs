//! Gates on loopback: one socket for each call, whoever else comes.

mod rules;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use super::listeners::Address;
use super::*;
use crate::LocalRoster;

const TO_0: Call = Call { peer: Peer(0), purpose: 0 };
const TO_1: Call = Call { peer: Peer(1), purpose: 0 };

fn gate(rank: usize, job: u64, secret: u8, settings: &Settings) -> Result<Gate, Error> {
    let roster = LocalRoster::job(vec![0; 2]).remove(rank);
    Gate::new(
        Arc::new(Directory::new(roster, job, [secret; 32])),
        settings,
        true,
        Box::new(|card| Ok(card.tcp.clone())),
    )
}

fn pair() -> [Gate; 2] {
    [0, 1].map(|rank| gate(rank, 7, 1, &Settings::default()).unwrap())
}

/// Polls each gate when its descriptor is readable, until they have given `count` outcomes.
fn outcomes(gates: &mut [Gate], count: usize) -> Vec<Outcome> {
    let (poller, mut found) = (Poller::new().unwrap(), Vec::new());
    (0..).zip(&*gates).for_each(|(n, gate)| poller.add(gate.descriptor(), n, Interest::IN).unwrap());
    while found.len() < count {
        poller.await_readable();
        poller.look(&mut Ready::new()).for_each(|n| found.extend(gates[n as usize].poll()));
    }
    found
}

fn assert_joined(gates: &mut [Gate]) {
    let ends: Vec<_> = outcomes(gates, 2).into_iter().map(|(_, end)| TcpStream::from(end.unwrap())).collect();
    assert_eq!(ends.len(), 2);
    assert_eq!(ends[0].local_addr().unwrap(), ends[1].peer_addr().unwrap());
}

fn failure(gates: &mut [Gate]) -> String {
    outcomes(gates, 1).remove(0).1.unwrap_err().0
}

fn address(addresses: &[SocketAddr]) -> Vec<u8> {
    postcard::to_stdvec(&Address { listeners: addresses.to_vec(), probe_port: None }).unwrap()
}

#[test]
fn both_ends_keep_the_same_socket_however_their_dials_cross() {
    for order in 0..64 {
        let mut gates = pair();
        let (first, second) = (order & 1, 1 - (order & 1));
        let addresses = [0, 1].map(|n| gates[n].address());
        gates[first].dial_at([TO_0, TO_1][second], Ok(addresses[second].clone()));
        for step in 1..6 {
            let gate = &mut gates[order >> step & 1];
            gate.outcomes = gate.poll();
            gate.timer.set(Some(Duration::ZERO));
        }
        gates[second].dial_at([TO_0, TO_1][first], Ok(addresses[first].clone()));
        assert_joined(&mut gates);
        assert!(gates.iter_mut().all(|gate| gate.poll().is_empty() && gate.dials.is_empty()));
    }
}

#[test]
fn a_silent_address_and_another_job_listed_first_are_passed_over() {
    let [zero, one] = pair();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let other = gate(1, 8, 2, &Settings::default()).unwrap();
    let listed = address(&[
        silent.local_addr().unwrap(),
        other.listeners.address.listeners[0],
        one.listeners.address.listeners[0],
    ]);
    let mut gates = [zero, one, other];
    gates[0].dial_at(TO_1, Ok(listed));
    assert_joined(&mut gates);
}

#[test]
fn garbage_and_a_crowd_of_silent_connections_keep_no_peer_out() {
    let mut gates = pair();
    let door = gates[1].listeners.address.listeners[0];
    let mut crowd: Vec<_> = (0..200).map(|_| TcpStream::connect(door).unwrap()).collect();
    crowd[0].write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    crowd[1].write_all(b"HEADWAY\0\x01").unwrap();
    gates[0].dial_at(TO_1, Ok(address(&[door])));
    assert_joined(&mut gates);
    assert!(gates[1].attempts.len() <= 128);
}

#[test]
fn a_wrong_secret_or_a_wrong_rank_is_refused() {
    for (rank, job, secret) in [(1, 7, 2), (1, 8, 1), (0, 7, 1)] {
        let mut gates = [gate(0, 7, 1, &Settings::default()), gate(rank, job, secret, &Settings::default())]
            .map(Result::unwrap);
        gates[0].dial_at(TO_1, Ok(gates[1].address()));
        assert!(failure(&mut gates).contains("another process answers there"));
        assert!(gates[1].settled.is_empty());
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
    let mut gates = pair();
    gates[0].dial_at(TO_1, Ok(gates[1].address()));
    while gates[1].attempts.is_empty() {
        gates[1].poller.await_readable();
        gates[1].poll();
    }
    gates[1].tend_strangers(Instant::now() + Duration::from_secs(11));
    assert!(gates[1].attempts.is_empty());
    assert_joined(&mut gates);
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
    let mut gates = [0, 1].map(|rank| gate(rank, 7, 1, &settings).unwrap());
    rustix::net::listen(&gates[1].listeners.sockets[0], 0).unwrap();
    let _only_place = TcpStream::connect(gates[1].listeners.address.listeners[0]).unwrap();
    gates[0].dial_at(TO_1, Ok(gates[1].address()));
    let start = Instant::now();
    while start.elapsed() < 3 * settings.link_timeout {
        gates[0].poller.await_readable();
        assert!(gates[0].poll().is_empty());
    }
    assert_joined(&mut gates);
}

#[test]
fn a_range_of_ports_is_kept_to() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let within = |ports| gate(0, 7, 1, &Settings { ports: Some(ports), ..Settings::default() });
    assert!(within(port..=port).err().unwrap().0.contains("HEADWAY_PORTS"));
    let found = within(port..=u16::MAX).unwrap().listeners.address.listeners[0];
    assert!(found.ip().is_loopback() && found.port() > port);
}
