//! A window's target under an origin whose frames arrive garbled.

#![cfg(not(loom))]

use std::ptr::NonNull;
use std::sync::Arc;

use headway_engine::window::{Access, Action, Description, Operator, Part, Place, Window};
use headway_engine::{Buffer, Engine, Peer, Settings, Simulation};

const LEN: usize = 3000;
static REPLACE: Operator =
    Operator { code: 0, size: 4, gap: 0, head: 4, numbers: 1, is_dense: true, action: Action::Replace };

#[repr(align(256))]
struct Header(#[expect(dead_code, reason = "the windows use it by address")] [u8; Part::HEADER]);

/// Both ranks are neighbours that have not mapped each other, so that no call waits for the other.
fn open(engine: &Arc<Engine>, headers: NonNull<Header>, base: *mut u8) -> Window {
    // SAFETY: the caller keeps the headers and the memory.
    unsafe {
        let part = |rank| {
            Part::new(
                rank,
                headers.add(rank as usize).cast(),
                (rank == engine.rank()).then_some(base),
                LEN,
                1,
            )
        };
        let description = Description {
            id: 1,
            rank: engine.rank(),
            size: 2,
            peer_of: Box::new(Peer),
            parts: [0, 1].map(part).into(),
            memory: Box::new(()),
            is_dynamic: false,
            operators: |code| (code == 0).then_some(&REPLACE),
            context: 0,
            eager_locks: 0,
        };
        Window::open(engine, description).unwrap()
    }
}

#[test]
fn no_frame_reaches_outside_the_window() {
    let (mut settings, mut written) = (Settings::default(), 0);
    settings.set("progress", "manual").unwrap();
    for seed in (0..600).step_by(2) {
        let simulation = Simulation { liar: Some(seed as u32 / 2 % 2), ..Simulation::new(2, seed) };
        let (engines, mut random) =
            (Engine::simulated(&simulation, &settings).unwrap(), fastrand::Rng::with_seed(seed));
        let mut headers = [0, 1].map(|_| Header([0; Part::HEADER]));
        let (mut memory, ones, mut results) = (vec![0_u8; 3 * LEN], [1; LEN], vec![0_u8; 3 * LEN]);
        let (shared, base) = (NonNull::from(&mut headers).cast(), memory[LEN..].as_mut_ptr());
        let windows = [0, 1].map(|rank| open(&engines[rank], shared, base));
        windows[0].lock(1, None).unwrap();
        for _ in 0..12 {
            let (len, way) = (4 * random.usize(1..=LEN / 4), random.u8(..4));
            // At the very end, the least error matters.
            let offset = (LEN - len).saturating_sub(random.usize(..2) * random.usize(..LEN)) as isize;
            let access = Access {
                place: Place::contiguous(0, len),
                operator: (way >= 2).then_some(&REPLACE),
                operand: Buffer::contiguous(ones.as_ptr(), if way == 1 { 0 } else { len }),
                result: (way % 2 == 1)
                    .then(|| Buffer::contiguous(results.as_mut_ptr().wrapping_add(LEN), len)),
            };
            // SAFETY: the buffers outlive the engines' work. Once the target has had enough, it is an error.
            let _ = unsafe { windows[0].access(1, offset, 0..len as isize, access) };
            (0..10).for_each(|_| engines.iter().for_each(|engine| engine.progress()));
        }
        engines.iter().for_each(|engine| engine.abandon());
        drop(windows);
        for bytes in [&memory, &results] {
            assert!(bytes[..LEN].iter().chain(&bytes[2 * LEN..]).all(|&byte| byte == 0), "seed {seed}");
        }
        written += usize::from(memory.contains(&1));
    }
    assert!(written > 250);
}
