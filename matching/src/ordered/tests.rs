//! The matcher against its slow, obvious twin: two plain lists.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Ordered;
use crate::Pattern;
use crate::exact::key;

#[derive(Clone, Debug)]
enum Step {
    Post(Option<u32>, Option<u32>),
    Probe(Option<u32>, Option<u32>),
    Arrive(u32, u32),
    Cancel(usize),
    Withdraw(usize),
}

fn step() -> impl Strategy<Value = Step> {
    let (source, tag) = (0..3_u32, prop_oneof![(0..4_u32).prop_map(|tag| tag << 29), 0..20_u32]);
    let pattern = (prop::option::weighted(0.8, source.clone()), prop::option::weighted(0.8, tag.clone()));
    prop_oneof![
        5 => pattern.clone().prop_map(|(source, tag)| Step::Post(source, tag)),
        1 => pattern.prop_map(|(source, tag)| Step::Probe(source, tag)),
        5 => (source, tag).prop_map(|(source, tag)| Step::Arrive(source, tag)),
        1 => any::<usize>().prop_map(Step::Cancel),
        1 => any::<usize>().prop_map(Step::Withdraw),
    ]
}

fn fits(wanted: (Option<u32>, Option<u32>), (source, tag): (u32, u32)) -> bool {
    wanted.0.is_none_or(|wanted| wanted == source) && wanted.1.is_none_or(|wanted| wanted == tag)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn it_pairs_as_two_plain_lists_do(steps in prop::collection::vec(step(), 0..300)) {
        let mut matcher = Ordered::<usize, usize>::default();
        let (mut receives, mut messages) = (Vec::new(), Vec::<((u32, u32), usize)>::new());
        for (id, step) in steps.into_iter().enumerate() {
            match step {
                Step::Post(source, tag) => {
                    let at = messages.iter().position(|&(envelope, _)| fits((source, tag), envelope));
                    prop_assert_eq!(matcher.take_message(Pattern::new(source, tag)), at.map(|at| messages.remove(at).1));
                    if at.is_none() {
                        matcher.reserve_receive().unwrap();
                        matcher.leave_receive(Pattern::new(source, tag), id);
                        receives.push(((source, tag), id));
                    }
                }
                Step::Probe(source, tag) => {
                    let oldest = messages.iter().find(|&&(envelope, _)| fits((source, tag), envelope));
                    prop_assert_eq!(matcher.peek_message(Pattern::new(source, tag)), oldest.map(|(_, id)| id));
                }
                Step::Arrive(source, tag) => {
                    let at = receives.iter().position(|&(wanted, _)| fits(wanted, (source, tag)));
                    let key = key(source, tag);
                    let taken = matcher.take_first_receive(key).or_else(|| matcher.take_receive(key));
                    prop_assert_eq!(taken, at.map(|at| receives.remove(at).1));
                    if at.is_none() {
                        matcher.leave_message(key, id);
                        messages.push(((source, tag), id));
                    }
                }
                Step::Cancel(pick) if !receives.is_empty() => {
                    let ((source, tag), id) = receives.remove(pick % receives.len());
                    prop_assert!(matcher.remove_receive(Pattern::new(source, tag), id));
                    prop_assert!(!matcher.remove_receive(Pattern::new(source, tag), id));
                }
                Step::Withdraw(pick) if !messages.is_empty() => {
                    let ((source, tag), id) = messages.remove(pick % messages.len());
                    prop_assert_eq!(matcher.remove_message(key(source, tag), |&other| other == id), Some(id));
                    prop_assert_eq!(matcher.remove_message(key(source, tag), |&other| other == id), None);
                }
                Step::Cancel(_) | Step::Withdraw(_) => {}
            }
            prop_assert_eq!((matcher.receives().count(), matcher.messages().count()), (receives.len(), messages.len()));
        }
        let expected = receives.iter().map(|&((source, tag), id)| (Pattern::new(source, tag), id)).collect();
        prop_assert_eq!(matcher.into_entries(), (expected, messages.iter().map(|&(_, id)| id).collect()));
    }
}
