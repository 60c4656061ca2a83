//! Partitioned communication under seeded schedules, on a simulated network.

use std::cell::Cell;
use std::sync::Arc;

use headway_engine::{Buffer, Engine, ErrorKind, Pairing, Peer, Progress, Settings, Simulation};

/// What goes wrong in the last round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Nothing,
    SenderGivesUp,
    SenderDies,
    ReceiverDies,
}

fn pairing(peer: u32) -> Pairing {
    Pairing { peer: Peer(peer), rank: peer, contexts: (0, 0), tag: 5, serial: 0, communicator: String::new() }
}

fn buffer(cells: &[Cell<u8>]) -> Buffer {
    Buffer::contiguous(cells.as_ptr().cast(), cells.len())
}

fn transfer(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let settings = Settings { progress: Progress::Manual, ..Settings::default() };
    let simulation = Simulation { queue: random.usize(1..6), ..Simulation::new(2, seed) };
    let engines: Vec<Arc<Engine>> = Engine::simulated(&simulation, &settings).unwrap();
    let (sent, received) = (random.u32(1..70), random.u32(1..9));
    let len = (sent * received) as usize * random.choice([0, 1, 3, 200]).unwrap();
    let fate =
        random.choice([Fate::Nothing, Fate::SenderGivesUp, Fate::SenderDies, Fate::ReceiverDies]).unwrap();
    let (source, target) = (vec![Cell::new(0); len], vec![Cell::new(0); len]);
    let value = |round: usize, at: usize| (at % 251 + round + 1) as u8;
    let bytes = |partition: u32, of: u32| {
        len / of as usize * partition as usize..len / of as usize * (partition as usize + 1)
    };
    let receive = engines[1].partitioned_receive(pairing(0), buffer(&target), received).unwrap();
    let mut send = None;

    for round in 0..3 {
        let mut unready: Vec<u32> = (0..sent).collect();
        if random.bool() {
            random.shuffle(&mut unready);
        }
        let mut doom = (round == 2 && fate != Fate::Nothing).then(|| random.usize(1..=unready.len()));
        let (mut sending, mut receiving, is_doomed) = (None, None, doom.is_some());
        let is_over =
            |rank: usize, id: Option<_>| id.is_some_and(|id| engines[rank].is_complete(id).unwrap());
        for step in 0.. {
            assert!(step < 1_000_000, "seed {seed} hangs:\n{}{}", engines[0].report(), engines[1].report());
            match random.u8(..8) {
                0 if sending.is_none() => {
                    // It is made late, so that the receive may have started by then.
                    let send = send.get_or_insert_with(|| {
                        engines[0].partitioned_send(pairing(1), buffer(&source), sent).unwrap()
                    });
                    // SAFETY: the memory outlives the round.
                    sending = Some(unsafe { send.start() }.unwrap());
                }
                // SAFETY: as above.
                1 if receiving.is_none() => receiving = Some(unsafe { receive.start() }.unwrap()),
                2 | 3 if sending.is_some() && receiving.is_some() && doom == Some(unready.len()) => {
                    (doom, unready) = (None, Vec::new());
                    match fate {
                        Fate::SenderGivesUp => send.as_ref().unwrap().give_up(),
                        _ => engines[usize::from(fate == Fate::ReceiverDies)].abandon(),
                    }
                }
                2 | 3 if sending.is_some() && doom != Some(unready.len()) => {
                    if let Some(partition) = unready.pop() {
                        bytes(partition, sent).for_each(|at| source[at].set(value(round, at)));
                        send.as_ref().unwrap().mark_ready(partition..partition + 1).unwrap();
                    }
                }
                4 if receiving.is_some() => {
                    let partition = random.u32(..received);
                    match receive.has_arrived(partition) {
                        Ok(true) => assert!(
                            bytes(partition, received).all(|at| target[at].get() == value(round, at)),
                            "seed {seed}"
                        ),
                        Ok(false) => assert!(!is_over(1, receiving), "seed {seed}"),
                        Err(_) => assert!(is_doomed, "seed {seed}"),
                    }
                }
                _ => engines[random.usize(..2)].progress(),
            }
            if is_over(0, sending) && is_over(1, receiving) {
                break;
            }
        }
        let statuses =
            [(0, sending), (1, receiving)].map(|(rank, id)| engines[rank].release(id.unwrap()).unwrap());
        let expected = match fate {
            _ if !is_doomed => [None, None],
            Fate::SenderDies => [Some(ErrorKind::Stopped), Some(ErrorKind::PeerLost)],
            Fate::ReceiverDies => [Some(ErrorKind::PeerLost), Some(ErrorKind::Stopped)],
            _ => [Some(ErrorKind::Request); 2],
        };
        assert_eq!(
            statuses.each_ref().map(|it| it.error.as_ref().map(|error| error.kind())),
            expected,
            "seed {seed}"
        );
        if !is_doomed {
            assert_eq!((statuses[1].source, statuses[1].tag, statuses[1].bytes), (0, 5, len), "seed {seed}");
            assert!((0..len).all(|at| target[at].get() == value(round, at)), "seed {seed}");
        }
    }
}

#[test]
fn every_round_ends_with_the_bytes_or_the_right_error() {
    (0..300).for_each(transfer);
}
