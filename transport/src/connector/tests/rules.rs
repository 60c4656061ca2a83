//! The connector's rules, with no socket and no clock.

use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::Identity;
use crate::connector::addresses::{self, Local, Odds};
use crate::connector::dial::{Dial, Setback};
use crate::connector::handshake::{Failure, Handshake, Step};

const SECRET: [u8; 32] = *b"a secret of just the right size!";

fn ends(dialler: u32, acceptor: u32, nonce: u8) -> [Handshake; 2] {
    let [from, to] = [dialler, acceptor].map(|rank| Identity { job: 5, rank });
    [Handshake::new(from, Some((to, 3)), &SECRET, [1; 16]), Handshake::new(to, None, &SECRET, [nonce; 16])]
}

/// Feeds `bytes` in pieces of at most `piece`, welcoming any claim.
fn feed(end: &mut Handshake, mut bytes: &[u8], piece: usize) -> Result<Step, Failure> {
    let mut step = Step::More;
    while !bytes.is_empty() && step == Step::More {
        let (now, later) = bytes.split_at(end.wanted().min(piece).min(bytes.len()));
        (step, bytes) = (end.feed(now)?, later);
        if let Step::Claimed { purpose, .. } = step {
            assert_eq!(purpose, 3);
            step = end.answer(true)?;
        }
    }
    Ok(step)
}

/// Runs a handshake in which one bit may be flipped. Gives what each end came to, and what it said.
fn converse(
    mut ends: [Handshake; 2],
    piece: usize,
    flip: Option<(usize, usize)>,
) -> ([bool; 2], [Vec<u8>; 2]) {
    let (mut steps, mut said) = ([Ok(Step::More); 2], [Vec::new(), Vec::new()]);
    for speaker in [0, 1].repeat(4) {
        let start = said[speaker].len();
        said[speaker].extend(ends[speaker].take_output());
        if let Some((_, bit)) = flip.filter(|&(who, bit)| who == speaker && bit / 8 >= start)
            && let Some(byte) = said[speaker].get_mut(bit / 8)
        {
            *byte ^= 1 << (bit % 8);
        }
        if steps[1 - speaker] == Ok(Step::More) {
            steps[1 - speaker] = feed(&mut ends[1 - speaker], &said[speaker][start..], piece);
        }
    }
    (steps.map(|step| step == Ok(Step::Open)), said)
}

#[test]
fn a_handshake_opens_in_pieces_of_any_size_and_never_shows_the_secret() {
    for (piece, (dialler, acceptor)) in (1..=64).zip([(0, 1), (1, 0)].repeat(32)) {
        let (open, said) = converse(ends(dialler, acceptor, 2), piece, None);
        assert_eq!(open, [true, true]);
        assert!(!said.concat().windows(4).any(|part| SECRET.windows(4).any(|secret| secret == part)));
    }
}

#[test]
fn no_handshake_survives_a_flipped_bit() {
    let (_, said) = converse(ends(0, 1, 2), 64, None);
    for (speaker, said) in said.iter().enumerate() {
        for bit in 0..said.len() * 8 {
            let (open, _) = converse(ends(0, 1, 2), 64, Some((speaker, bit)));
            assert!(!open[1 - speaker], "bit {bit} from end {speaker}");
        }
    }
}

#[test]
fn a_recorded_handshake_cannot_be_replayed_or_reflected() {
    let (_, [recorded, _]) = converse(ends(1, 0, 2), 64, None);
    let [mut dialler, mut acceptor] = ends(1, 0, 9);
    assert_eq!(feed(&mut acceptor, &recorded, 64), Err(Failure::Stranger));
    let greeting = dialler.take_output();
    assert_eq!(feed(&mut dialler, &greeting, 64), Ok(Step::More));
    let claim = dialler.take_output();
    let echo = [b"W", &claim[claim.len() - 32..]].concat();
    assert_eq!(feed(&mut dialler, &echo, 64), Err(Failure::Stranger));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn fuzz_no_bytes_open_a_handshake(
        end in 0..2usize, genuine in 0..=32usize, noise in prop::collection::vec(any::<u8>(), 0..200), piece in 1..70usize,
    ) {
        let mut ends = ends(0, 1, 2);
        let bytes = [&ends[1 - end].take_output()[..genuine], &noise].concat();
        prop_assert_ne!(feed(&mut ends[end], &bytes, piece), Ok(Step::Open));
    }
}

fn host() -> Vec<Local> {
    let local = |(interface, net, up): (&str, &str, bool)| Local {
        interface: interface.into(),
        net: net.parse().unwrap(),
        up,
    };
    [
        ("lo", "127.0.0.1/8", true),
        ("docker0", "172.17.0.1/16", true),
        ("wlan0", "192.0.2.9/24", false),
        ("eth0", "198.51.100.1/24", true),
        ("eth0", "2001:db8::1/64", true),
    ]
    .map(local)
    .into()
}

#[test]
fn addresses_follow_the_setting_as_people_type_it() {
    let chosen = |wanted, loopback_only| {
        let chosen = addresses::choose(&host(), wanted, loopback_only).map_err(|error| error.0)?;
        Ok::<_, String>(chosen.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(chosen(None, true).unwrap(), "127.0.0.1");
    assert_eq!(chosen(None, false).unwrap(), "198.51.100.1 2001:db8::1 172.17.0.1 127.0.0.1");
    assert_eq!(chosen(Some("ETH0"), false).unwrap(), "198.51.100.1 2001:db8::1");
    assert_eq!(chosen(Some("198.51.100.77/16"), false).unwrap(), "198.51.100.1");
    assert_eq!(
        chosen(Some("2001:DB8::/32 , ib0, 198.51.100.1,eth0"), false).unwrap(),
        "2001:db8::1 198.51.100.1"
    );
    let message = chosen(Some("eth7"), false).unwrap_err();
    assert!(message.contains("eth7") && message.contains("eth0 (198.51.100.1/24)"), "{message}");
}

/// A dial of a peer with these addresses, with ten seconds of patience.
fn dial(listed: &[&str], now: Instant) -> Dial {
    let rate = |ip: IpAddr| (SocketAddr::new(ip, 1), addresses::odds(&host(), ip, false, None));
    Dial::new(
        listed.iter().map(|ip| rate(ip.parse().unwrap())).collect(),
        Some(2),
        Duration::from_secs(10),
        now,
    )
}

/// Lets time pass as a connector does, with no answer from anywhere but to the probes of the first `alive` seconds.
/// Gives the time of giving up, if within an hour.
fn gives_up_after(dial: &mut Dial, start: Instant, alive: u64) -> Option<Duration> {
    let mut now = start;
    while dial.hopeless().is_none() {
        now = dial.next_look().filter(|&next| next < start + Duration::from_secs(3600))?;
        while dial.start(now).is_some() {}
        while let Some((route, _)) = dial.start_probe(now) {
            dial.probed(route, (now - start).as_secs() < alive, now);
        }
    }
    Some(now - start)
}

#[test]
fn near_addresses_go_first_and_none_holds_up_the_next() {
    let mut now = Instant::now();
    let mut dial = dial(&["172.17.0.1", "203.0.113.2", "198.51.100.2"], now);
    for expected in ["198.51.100.2:1", "203.0.113.2:1", "172.17.0.1:1"] {
        let route = dial.start(now).unwrap();
        assert_eq!((dial.address(route).to_string().as_str(), dial.start(now)), (expected, None));
        now += Duration::from_millis(25);
    }
    assert_eq!(addresses::odds(&host(), "127.0.0.1".parse().unwrap(), true, None), Odds::Proven);
}

#[test]
fn a_dial_waits_out_an_outage_but_not_a_death_and_for_ever_for_a_busy_peer() {
    let now = Instant::now();
    let after = |prepare: &dyn Fn(&mut Dial)| {
        let mut dial = dial(&["198.51.100.2", "198.51.100.3", "172.17.0.1"], now);
        dial.start(now);
        prepare(&mut dial);
        gives_up_after(&mut dial, now, 0).map(|time| time.as_millis())
    };
    assert_eq!(after(&|_| {}), Some(10_000));
    assert_eq!(after(&|dial| dial.failed(0, Setback::Passing, String::new(), now)), Some(10_000));
    assert_eq!(after(&|dial| dial.failed(0, Setback::Absent, String::new(), now)), Some(1100));
    assert_eq!(after(&|dial| dial.failed(2, Setback::Absent, String::new(), now)), Some(10_000));
    assert_eq!(after(&|dial| dial.connected(0, now)), None);
}

#[test]
fn a_silent_listener_is_waited_for_as_long_as_its_host_answers() {
    let now = Instant::now();
    let after = |alive, was_connected| {
        let mut dial = dial(&["198.51.100.2"], now);
        dial.start(now);
        if was_connected {
            dial.connected(0, now);
            dial.failed(0, Setback::Silence, String::new(), now);
        }
        gives_up_after(&mut dial, now, alive).map(|time| time.as_secs())
    };
    assert_eq!([after(u64::MAX, false), after(u64::MAX, true), after(0, true)], [None, None, Some(1)]);
    assert!((107..=110).contains(&after(100, false).unwrap()));
}

#[test]
fn time_in_which_the_dialler_did_not_look_does_not_count() {
    let now = Instant::now();
    let mut dial = dial(&["198.51.100.2"], now);
    dial.start(now);
    dial.start(now + Duration::from_secs(3600));
    assert_eq!(dial.hopeless(), None);
}
