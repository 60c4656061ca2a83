//! Contexts: the matching spaces that communicators are made of.
//!
//! Every rank reserves its own id for a new context before it tells the others, so no message can arrive before
//! its context exists. A sender uses the receiver's id, which is most often the same as its own.

use std::sync::{Arc, Mutex};

use headway_matching::Pattern;
use headway_sync::atomic::Ordering::Relaxed;
use headway_sync::atomic::{AtomicU32, AtomicU64};

use crate::core::{Core, Driver, Stage};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::reporter::Reporter;
use crate::tagged::protocol::{
    ALONE, Bid, Members, Open, POSTED, POSTED_EXACTLY, Series, Tagged, WORLD, label_of,
};

/// The highest tag.
pub const MAX_TAG: u32 = i32::MAX as u32;

/// What a rank promises about its own use of one context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Assertions {
    /// It never receives or probes from any source.
    pub no_any_source: bool,
    /// It never receives or probes with any tag.
    pub no_any_tag: bool,
    /// Its receives are as long as their messages.
    pub exact_length: bool,
    /// Messages may be matched in any order.
    pub allow_overtaking: bool,
}

/// A matching space and its members. Operations that are pending when it is dropped still complete.
pub struct Context {
    pub(super) engine: Arc<Engine>,
    pub(super) members: Members,
    /// This rank in the upper half, as it goes into the key of each message.
    pub(super) source: u64,
    /// The wildcards that assertions forbid, as bits of a pattern.
    pub(super) forbidden: AtomicU64,
    /// The [stage](Self::posted) in which a receive begins.
    posted: AtomicU32,
    pub(super) id: u32,
    /// 0 for the user's context, 1 for the internal one.
    pub(super) plane: u32,
    /// If it packs its short messages, what their labels have besides a member's id and a length. Otherwise 0.
    pub(super) label: AtomicU64,
    /// The number of members if they follow a rule and it does not pack, and otherwise 0. So one comparison serves the
    /// straight line.
    pub(super) plain_ranks: AtomicU32,
    pub(super) open: Arc<Open>,
    /// Whether receives may be posted without the lane.
    pub(super) is_plain: bool,
    assertions: Mutex<Assertions>,
}

/// The two contexts of a communicator.
pub struct Contexts {
    /// For the program's messages.
    pub user: Context,
    /// For collectives. It has no assertions.
    pub internal: Context,
}

/// A pair of contexts that can take messages, but has no members yet.
pub struct Reservation(Contexts, Bid);

impl Reservation {
    /// The id to tell the other members.
    pub fn id(&self) -> u32 {
        self.0.user.id
    }

    /// The same id, to compare with theirs.
    pub fn bid(&self) -> Bid {
        self.1
    }

    /// Finishes the contexts. `rank` is the source that this rank's messages carry, and `members` are
    /// the ranks that it sends to and receives from: for an intercommunicator, the remote group.
    pub fn bind(mut self, rank: u32, members: Members) -> Contexts {
        for context in [&mut self.0.user, &mut self.0.internal] {
            (context.source, context.members) = (u64::from(rank) << 32, members.clone());
            context.set_packing(false);
            context.engine.with_tagged(|tagged, core| {
                let has_lost = core.has_losses && members.iter().any(|it| core.peers.loss(it.peer).is_some());
                if let Some(matcher) = tagged.matchers.get(context.id) {
                    matcher.members = members.clone();
                    matcher.set(has_lost || !core.allows_quick, matcher.monitored);
                }
            });
        }
        self.0
    }
}

impl Engine {
    /// Lets `act` work on the protocol, and then does what that calls for.
    #[inline(always)]
    pub(super) fn with_tagged<R>(&self, act: impl FnOnce(&mut Tagged, &mut Core) -> R) -> R {
        self.with_lane(Driver::Starter, |lane| {
            let result = act(&mut lane.protocols.tagged, &mut lane.core);
            lane.serve(Driver::Starter);
            result
        })
    }

    /// The contexts of all the job's ranks. It must be called only once.
    pub fn world(self: &Arc<Self>) -> Contexts {
        self.everybody(WORLD)
    }

    /// The contexts of this rank alone. It must be called only once.
    pub fn alone(self: &Arc<Self>) -> Contexts {
        self.reservation(ALONE, Bid::default())
            .bind(0, Members::alike(Series::even(self.rank(), 1, 1), ALONE))
    }

    pub(crate) fn everybody(self: &Arc<Self>, context: u32) -> Contexts {
        let members = Members::alike(Series::even(0, 1, self.size()), context);
        self.reservation(context, Bid::default()).bind(self.rank(), members)
    }

    /// Begins a new pair of contexts.
    pub fn reserve_context(self: &Arc<Self>) -> Result<Reservation> {
        self.reserve_context_from(Bid::default())
    }

    /// The same, with the first id that is free from `floor` on.
    pub fn reserve_context_from(self: &Arc<Self>, floor: Bid) -> Result<Reservation> {
        let bid = self.with_tagged(|tagged, core| {
            let bid = core.check_running().and_then(|()| tagged.matchers.add_pair(floor))?;
            // An earlier context may have had this id, and a name.
            tagged.trace(|tracer| tracer.named(bid.id(), ""));
            Ok(bid)
        })?;
        Ok(self.reservation(bid.id(), bid))
    }

    /// The [pair](Bid::pair) from which on all ids are free.
    pub fn unreserved_from(&self) -> u32 {
        self.with_tagged(|tagged, _| tagged.matchers.ids.top())
    }

    /// The contexts over the pair of matchers `id`.
    fn reservation(self: &Arc<Self>, id: u32, bid: Bid) -> Reservation {
        let [user, internal] = self.with_tagged(|tagged, core| {
            [0, 1].map(|plane| Context {
                engine: self.clone(),
                members: Members::default(),
                source: 0,
                forbidden: AtomicU64::new(0),
                posted: AtomicU32::new(POSTED.0),
                id: id | plane,
                plane,
                label: AtomicU64::new(0),
                plain_ranks: AtomicU32::new(0),
                open: tagged.matchers.get(id | plane).map(|matcher| matcher.open.clone()).unwrap_or_default(),
                is_plain: tagged.observer.tracer.is_none() && !core.is_stopped,
                assertions: Mutex::default(),
            })
        });
        Reservation(Contexts { user, internal }, bid)
    }
}

impl Context {
    /// Its engine.
    #[inline(always)]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// This rank's id for it. The user's context has the even id, and the internal one the next.
    #[inline(always)]
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The ranks that it sends to and receives from.
    #[inline(always)]
    pub fn members(&self) -> &Members {
        &self.members
    }

    /// The name that reports and traces give it.
    pub fn name(&self) -> String {
        self.engine.with_tagged(|tagged, _| tagged.matchers.name(self.id).to_owned())
    }

    /// Sets the [`name`](Self::name).
    pub fn set_name(&self, name: &str) {
        self.engine.with_tagged(|tagged, _| {
            tagged.matchers.get(self.id).into_iter().for_each(|matcher| name.clone_into(&mut matcher.name));
            tagged.trace(|tracer| tracer.named(self.id, name));
        });
    }

    /// Has the hang report ask `reporter` what a tag stands for.
    pub fn describe_tags(&self, reporter: Arc<dyn Reporter>) {
        self.engine
            .with_tagged(|tagged, _| tagged.matchers.get(self.id).map(|it| it.reporter = Some(reporter)));
    }

    /// The assertions in force.
    pub fn assertions(&self) -> Assertions {
        *self.assertions.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Puts `assertions` in force, unless the settings say to ignore them. Nothing in flight is lost.
    pub fn set_assertions(&self, assertions: Assertions) {
        if self.engine.settings().assertions == headway_settings::Assertions::Ignore {
            return;
        }
        let Assertions { no_any_source, no_any_tag, exact_length, allow_overtaking } = assertions;
        self.engine.with_tagged(|tagged, core| {
            *self.assertions.lock().unwrap_or_else(std::sync::PoisonError::into_inner) = assertions;
            let forbidden =
                (u64::from(no_any_source) * Pattern::ANY_SOURCE) | (u64::from(no_any_tag) * Pattern::ANY_TAG);
            self.forbidden.store(forbidden, Relaxed);
            self.posted.store(if exact_length { POSTED_EXACTLY.0 } else { POSTED.0 }, Relaxed);
            // Packing pays where receives complete in batches, which those with no wildcard do if they need no place in
            // the order or no status. It keeps the order, so a peer that has promised less comes to no harm.
            let packs = no_any_source && no_any_tag && (allow_overtaking || exact_length);
            self.set_packing(packs);
            tagged.set_exact(core, self.id, no_any_source && no_any_tag && allow_overtaking);
        });
    }

    /// A racing send may go either way.
    fn set_packing(&self, packs: bool) {
        let label = label_of((self.source >> 32) as u32).filter(|_| packs);
        self.label.store(label.map_or(0, |label| label | u64::from(self.plane)), Relaxed);
        self.plain_ranks.store(if label.is_some() { 0 } else { self.members.ruled() as u32 }, Relaxed);
    }

    /// The stage in which a receive begins.
    #[inline(always)]
    pub(super) fn posted(&self) -> Stage {
        Stage(self.posted.load(Relaxed))
    }

    /// Whether a send has yet to complete, or a receive that has met its message.
    pub fn has_transfers(&self) -> bool {
        self.engine.with_tagged(|tagged, _| tagged.has_transfers(self.id))
    }

    /// Throws away the unmatched messages whose tag `is_stale`, which must not call the engine.
    pub fn discard_messages(&self, is_stale: impl Fn(u32) -> bool) {
        self.engine.with_tagged(|tagged, core| {
            let waiting = tagged.matchers.get(self.id).map(|matcher| matcher.contents(true).1);
            for key in waiting.into_iter().flatten().map(|it| it.key).filter(|&key| is_stale(key as u32)) {
                let arrival = tagged.matchers.get(self.id).and_then(|it| it.remove_message(key, |_| true));
                arrival.into_iter().for_each(|arrival| tagged.discard(core, arrival));
            }
        });
    }

    #[cold]
    pub(super) fn no_such_rank(&self, rank: u32) -> Error {
        let message =
            format_args!("there is no rank {}: the communicator has {}", rank as i32, self.members.len());
        Error::new(ErrorKind::Rank, message)
    }
}

#[cold]
pub(super) fn no_such_tag(tag: u32) -> Error {
    Error::new(ErrorKind::Tag, format_args!("{} is not a tag: tags go from 0 to {MAX_TAG}", tag as i32))
}

impl Drop for Context {
    fn drop(&mut self) {
        self.engine.with_tagged(|tagged, core| tagged.close(core, self.id));
    }
}
