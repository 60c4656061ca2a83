//! What passes between the roots of a client and a server.
//!
//! ```text
//! client                     server
//! Knock             ->
//!                   <-       Welcome, or Refuse if the port is closed
//!                   <-       Invite, once an accept waits and it is this client's turn
//! Ready(its ranks)  ->
//!                   <-       Commit(its ranks), or Release if that accept has gone: wait for the next Invite
//! ```
//!
//! The client may Withdraw without asking, except between its Ready and the answer. The server may always
//! stop without asking. So a Commit is the one decision, and it never meets a client that has given up.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_lite::future::or;
use headway_engine::{Context, Engine, Member};
use headway_transport::{Place, descriptor_shortage};
use serde::{Deserialize, Serialize};

use super::address::{Address, Secret};
use super::condition::Condition;
use super::control::{self, garbled, line_to};
use super::queue::Queue;
use super::work::{Stop, in_background, sleep_until};
use crate::error::{Error, ErrorClass, Result, error};

/// How long invited clients have before more are invited.
const ANSWER_TIME: Duration = Duration::from_millis(20);

/// An open port: where accepts and clients meet.
pub(super) type Port = Condition<Queue<Client>>;

/// What the other side needs to know of one rank.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Card {
    pub introduction: Vec<u8>,
    pub contexts: [u32; 2],
    pub place: Option<Place>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Knock {
    pub secret: Secret,
    introduction: Vec<u8>,
    context: u32,
}

#[derive(Serialize, Deserialize)]
enum FromClient {
    Ready(Vec<Card>),
    Withdraw,
}

#[derive(Serialize, Deserialize)]
pub(super) enum FromServer {
    Welcome { context: u32 },
    Refuse,
    Invite,
    Commit(Vec<Card>),
    Release,
}

/// A client that is ready, and waits for the server's decision.
pub(super) struct Client {
    line: Arc<Context>,
    cards: Vec<Card>,
}

/// The server's side of one client, from its knock until an accept has it or it has gone.
pub(super) async fn attend(engine: Arc<Engine>, knock: Knock, port: Option<Arc<Port>>) -> Result {
    let client = Member { peer: engine.introduce(&knock.introduction)?, context: knock.context };
    let reserved = engine.reserve_context()?;
    let (context, line) = (reserved.id(), Arc::new(line_to(reserved, client)));
    if let Some(port) = port {
        control::send(&line, 0, 0, &FromServer::Welcome { context });
        let number = port.change(Queue::add_client);
        let is_refused = invite(&line, &port, number).await;
        port.change(|queue| queue.remove_client(number));
        if !is_refused {
            return Ok(());
        }
    }
    control::send(&line, 0, 0, &FromServer::Refuse).gone().await;
    Ok(())
}

/// Invites the client of that `number` whenever its turn comes. Tells whether it ended because the port was closed.
async fn invite(line: &Arc<Context>, port: &Port, number: u64) -> bool {
    loop {
        let turn = port.change(|queue| queue.line_up(number));
        let invitation = async {
            turn.raised().await;
            if !port.read(|queue| queue.is_closed) {
                control::send(line, 0, 0, &FromServer::Invite);
                std::future::pending::<()>().await;
            }
            None
        };
        let cards = match or(async { Some(control::receive(line, Some(0), 0).await) }, invitation).await {
            Some(Ok(FromClient::Ready(cards))) => cards,
            Some(Ok(FromClient::Withdraw) | Err(_)) => return false,
            None => return true,
        };
        if port.change(|queue| queue.bind(Client { line: line.clone(), cards })) {
            return false;
        }
        control::send(line, 0, 0, &FromServer::Release);
    }
}

/// Trades `cards` with the next client of `port`, unless `stop` comes first.
pub(super) async fn accept(
    engine: &Arc<Engine>,
    port: &Port,
    cards: &[Card],
    stop: impl Future<Output = Stop>,
) -> Result<Vec<Card>, Stop> {
    let number = port.change(|queue| {
        // A client that was turned away before this accept began counts only if the next would be too.
        queue.shortage.take_if(|_| descriptor_shortage().is_none());
        queue.add_accept()
    });
    let matched = async {
        let is_stuck = |queue: &Queue<_>| queue.shortage.is_some() && queue.clients == 0;
        let has_ended = |queue: &Queue<_>| queue.is_closed || queue.has_match(number);
        loop {
            port.until(|queue| has_ended(queue) || is_stuck(queue)).await;
            if port.read(has_ended) {
                return error!(Port, "the port was closed while the accept waited").into();
            }
            // Another accept may be quicker.
            if let Some(why) = port.change(|queue| queue.shortage.take()) {
                return why.into();
            }
        }
    };
    let widening = async {
        loop {
            port.until(|queue| queue.may_widen(number)).await;
            match sleep_until(engine, Instant::now() + ANSWER_TIME).await {
                Ok(()) => port.change(Queue::widen),
                Err(why) => return why.into(),
            }
        }
    };
    let unless_matched = or(stop, or(matched, widening)).await;
    let client = port.change(|queue| queue.remove_accept(number)).ok_or(unless_matched)?;
    control::send(&client.line, 0, 0, &FromServer::Commit(cards.to_vec())).gone().await;
    Ok(client.cards)
}

fn unreachable(why: Error) -> Error {
    match why.class() {
        ErrorClass::PeerLost => error!(Port, "the process that opened the port cannot be reached: {why}"),
        _ => why,
    }
}

/// The server's next word, unless that is a refusal.
pub(super) async fn hear(line: &Context) -> Result<FromServer> {
    match control::receive(line, Some(0), 0).await.map_err(unreachable)? {
        FromServer::Refuse => Err(error!(Port, "the port has been closed")),
        word => Ok(word),
    }
}

/// Knocks, and returns a line to hear the server on and one to answer it on.
pub(super) async fn knock(engine: Arc<Engine>, address: Address) -> Result<(Context, Context)> {
    let introduction = engine.introduction(address.place)?;
    let peer = engine.introduce(&address.introduction).map_err(|why| unreachable(why.into()))?;
    let reserved = engine.reserve_context()?;
    let knock = Knock { secret: address.secret, introduction, context: reserved.id() };
    let hears = line_to(reserved, Member { peer, context: address.context });
    hears.set_name("a connect to a port");
    control::send(&hears, 0, 0, &knock);
    let FromServer::Welcome { context } = hear(&hears).await? else { return Err(garbled()) };
    Ok((hears, line_to(engine.reserve_context()?, Member { peer, context })))
}

/// Trades `cards` with an accept on the port at `address`, unless `stop` comes first.
pub(super) async fn connect(
    engine: &Arc<Engine>,
    address: Address,
    cards: &[Card],
    stop: impl Future<Output = Stop>,
) -> Result<Vec<Card>, Stop> {
    let (mut stop, mut knocking) = (pin!(stop), Box::pin(knock(engine.clone(), address)));
    let (hears, answers) = match or(async { Err((&mut stop).await) }, async { Ok((&mut knocking).await) })
        .await
    {
        Ok(lines) => lines?,
        Err(stop) => {
            // The server may be slow, and nothing can come of the knock: it is told whenever it answers.
            let withdraw =
                async { knocking.await.map(|lines| control::send(&lines.1, 0, 0, &FromClient::Withdraw)) };
            let _ = in_background(engine, withdraw);
            return Err(stop);
        }
    };
    loop {
        let word = or(async { Err((&mut stop).await) }, async { Ok(hear(&hears).await) }).await;
        let word = word.inspect_err(|_| drop(control::send(&answers, 0, 0, &FromClient::Withdraw)))?;
        let FromServer::Invite = word? else { return Err(garbled().into()) };
        control::send(&answers, 0, 0, &FromClient::Ready(cards.to_vec()));
        match hear(&hears).await? {
            FromServer::Commit(theirs) => return Ok(theirs),
            FromServer::Release => {}
            _ => return Err(garbled().into()),
        }
    }
}
