//! The request slots under loom.

use loom::thread;

use crate::core::{LaneId, REPORTS, Table};

#[test]
fn loom_the_pool_gives_a_slot_to_one_thread_at_a_time() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(|| {
        let table = Table::new();
        let first = [(); 2].map(|()| table.begin(LaneId::FIRST, REPORTS).unwrap());
        first.into_iter().for_each(|(request, id)| table.end(request, id));
        // One thread takes two slots and gives the first back, which is the ABA case for the other.
        let other = thread::spawn({
            let table = table.clone();
            move || {
                let [(request, id), (_, kept)] =
                    [(); 2].map(|()| table.begin(LaneId::new(1), REPORTS).unwrap());
                table.end(request, id);
                kept
            }
        });
        let mut ids = vec![
            table.begin(LaneId::FIRST, REPORTS).unwrap().1,
            other.join().unwrap(),
            table.begin(LaneId::FIRST, REPORTS).unwrap().1,
        ];
        assert!(ids.iter().all(|&id| table.find(id).is_ok()));
        assert!(ids.iter().map(|id| id.lane().number()).eq([0, 1, 0]));
        ids.sort_by_key(|id| id.index());
        assert!(ids.is_sorted_by(|a, b| a.index() < b.index()));
    });
}
