//! Seeded fuzzing of everything that parses PMI.

use proptest::collection::vec;
use proptest::prelude::*;

use super::mapping::Mapping;
use super::server::{Answer, Server};
use super::{Line, Lines, MAX_REQUEST};

/// Requests that are nearly right reach further than noise does.
const REQUEST: &str = "cmd=(init|put|get|barrier_in|finalize|abort|get_appnum|carry_output|.{0,3})\
                       ( (key|value|exitcode|reason|rank|cmd|)=?(-?[0-9a-f]{0,11}|.{0,3})){0,4}";

fn lines_of<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Vec<Line> {
    let (mut lines, mut taken) = (Lines::<MAX_REQUEST>::default(), Vec::new());
    for piece in pieces {
        lines.push(piece);
        taken.extend(std::iter::from_fn(|| lines.take().unwrap()));
    }
    taken
}

/// The host of each rank, once the other ways to ask have given the same answer.
fn hosts(text: &str, size: u32) -> Option<Vec<u32>> {
    let parsed = Mapping::parse(text, size)?;
    let hosts = parsed.hosts();
    for mapping in [parsed, hosts.iter().copied().collect()] {
        assert_eq!(mapping.hosts(), hosts);
        for &host in &hosts {
            let expected = (0..size).filter(|&rank| hosts[rank as usize] == host);
            assert_eq!(mapping.ranks_on(host), Vec::from_iter(expected));
        }
    }
    Some(hosts)
}

#[test]
fn mappings_of_real_launchers() {
    assert_eq!(hosts("(vector,(0,2,2))", 4), Some(vec![0, 0, 1, 1]));
    assert_eq!(hosts("(vector,(0,2,1))", 5), Some(vec![0, 1, 0, 1, 0]));
    assert_eq!(hosts("(vector,(0,1,2),(1,2,1))", 4), Some(vec![0, 0, 1, 2]));
    assert_eq!(hosts("(vector,(1,1,2),(0,2,1))", 7), Some(vec![1, 1, 0, 1, 1, 1, 0]));
    for text in ["", "(vector,())", "(vector,(0,0,1))", "(vector,(0,1,0))", "(vector,(4294967295,2,1))"] {
        assert_eq!(hosts(text, 2), None, "{text}");
    }
}

#[test]
fn an_endless_line_is_refused() {
    let mut lines = Lines::<MAX_REQUEST>::default();
    lines.push(&[b'x'; MAX_REQUEST]);
    assert!(lines.take().is_err());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn lines_do_not_depend_on_how_bytes_arrive(bytes in vec(prop_oneof![Just(b'\n'), any::<u8>()], 0..100), cut in 1..20usize) {
        let whole = lines_of([&bytes[..]].into_iter());
        prop_assert_eq!(whole.len(), bytes.iter().filter(|&&byte| byte == b'\n').count());
        prop_assert_eq!(whole, lines_of(bytes.chunks(cut)));
    }

    #[test]
    fn a_mapping_gives_every_rank_a_host_or_is_refused(
        text in r"\(vector(,\([0-9]{1,10},[0-9]{0,10},[-0-9]{1,10}\)){0,3}\)?.?",
        size in 1..50u32,
    ) {
        prop_assert!(hosts(&text, size).is_none_or(|hosts| hosts.len() == size as usize));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, ..crate::seeded() })]

    #[test]
    fn no_requests_release_a_barrier_early_or_forge_a_reply(requests in vec((0..2usize, REQUEST), 0..40)) {
        let mut server = Server::new(0..2);
        let mut waiting = None;
        for (rank, request) in requests {
            match server.answer(rank, &Line(request)) {
                Answer::Reply(reply) => prop_assert!(reply.starts_with("cmd=") && !reply.contains('\n')),
                Answer::Wait => prop_assert_eq!(waiting.replace(rank), None),
                Answer::ReplyToAll(_) => prop_assert_eq!(waiting.take(), Some(1 - rank)),
                Answer::Abort { .. } | Answer::Carry { .. } | Answer::Garbled => {}
            }
            prop_assert_eq!(server.barrier_is_open(), waiting.is_some());
        }
    }
}
