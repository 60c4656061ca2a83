//! What passes between the roots of a client and a server.
//!
//! ```text
//! client                     server
//! Knock             ->
//!                   <-       Welcome, or Refuse if the port is closed
//!                   <-       Offer, once an accept waits
//! Ready(its ranks)  ->
//!                   <-       Commit(its ranks), or Release if that accept has gone: wait for the next Offer
//! ```
//!
//! The client may Withdraw without asking, except between its Ready and the answer. The server may always
//! stop without asking. So a Commit is the one decision, and it never meets a client that has given up.
//! Every waiting client gets the Offer, so that a slow one holds up no other.

use std::pin::pin;
use std::sync::Arc;

use futures_lite::future::or;
use headway_engine::{Context, Engine, Member};
use serde::{Deserialize, Serialize};

use super::letter::{self, garbled, line_to};
use super::port::{Address, Port, Secret};
use super::work::{Stop, in_background};
use crate::error::{Error, ErrorClass, Result, error};

/// What the other side needs to know of one rank.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Card {
    pub introduction: Vec<u8>,
    pub contexts: [u32; 2],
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
    Offer,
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
        letter::send(&line, 0, 0, &FromServer::Welcome { context });
        port.change(|hall| hall.clients += 1);
        let is_refused = make_offers(&line, &port).await;
        port.change(|hall| hall.clients -= 1);
        if !is_refused {
            return Ok(());
        }
    }
    letter::send(&line, 0, 0, &FromServer::Refuse).gone().await;
    Ok(())
}

/// Tells whether it ended because the port was closed.
async fn make_offers(line: &Arc<Context>, port: &Port) -> bool {
    loop {
        let offer = async {
            port.until(|hall| hall.is_closed || !hall.accepts.is_empty()).await;
            if !port.read(|hall| hall.is_closed) {
                letter::send(line, 0, 0, &FromServer::Offer);
                port.until(|hall| hall.is_closed).await;
            }
            None
        };
        let cards = match or(async { Some(letter::receive(line, Some(0), 0).await) }, offer).await {
            Some(Ok(FromClient::Ready(cards))) => cards,
            Some(Ok(FromClient::Withdraw) | Err(_)) => return false,
            None => return true,
        };
        let is_taken = port.change(|hall| {
            let accept = hall.accepts.pop_front();
            accept.map(|accept| hall.matches.insert(accept, Client { line: line.clone(), cards })).is_some()
        });
        if is_taken {
            return false;
        }
        letter::send(line, 0, 0, &FromServer::Release);
    }
}

/// Trades `cards` with the next client of `port`, unless `stop` comes first.
pub(super) async fn accept(
    port: &Port,
    cards: &[Card],
    stop: impl Future<Output = Stop>,
) -> Result<Vec<Card>, Stop> {
    let number = port.change(|hall| {
        hall.accepts_ever += 1;
        hall.accepts.push_back(hall.accepts_ever);
        hall.accepts_ever
    });
    let matched = async {
        port.until(|hall| hall.is_closed || hall.matches.contains_key(&number)).await;
        error!(Port, "the port was closed while the accept waited").into()
    };
    let unless_matched = or(stop, matched).await;
    let client = port.change(|hall| {
        hall.accepts.retain(|&waiting| waiting != number);
        hall.matches.remove(&number)
    });
    let client = client.ok_or(unless_matched)?;
    letter::send(&client.line, 0, 0, &FromServer::Commit(cards.to_vec())).gone().await;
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
    match letter::receive(line, Some(0), 0).await.map_err(unreachable)? {
        FromServer::Refuse => Err(error!(Port, "the port has been closed")),
        word => Ok(word),
    }
}

/// Knocks, and returns a line to hear the server on and one to answer it on.
pub(super) async fn knock(engine: Arc<Engine>, address: Address) -> Result<(Context, Context)> {
    let introduction = engine.introduction()?;
    let peer = engine.introduce(&address.introduction).map_err(|why| unreachable(why.into()))?;
    let reserved = engine.reserve_context()?;
    let knock = Knock { secret: address.secret, introduction, context: reserved.id() };
    let hears = line_to(reserved, Member { peer, context: address.context });
    hears.set_name("a connect to a port");
    letter::send(&hears, 0, 0, &knock);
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
    let (hears, answers) =
        match or(async { Err((&mut stop).await) }, async { Ok((&mut knocking).await) }).await {
            Ok(lines) => lines?,
            Err(stop) => {
                // The server may be slow, and nothing can come of the knock: it is told whenever it answers.
                let withdraw =
                    async { knocking.await.map(|lines| letter::send(&lines.1, 0, 0, &FromClient::Withdraw)) };
                let _ = in_background(engine, withdraw);
                return Err(stop);
            }
        };
    loop {
        let offer = or(async { Err((&mut stop).await) }, async { Ok(hear(&hears).await) }).await;
        let offer = offer.inspect_err(|_| drop(letter::send(&answers, 0, 0, &FromClient::Withdraw)))?;
        let FromServer::Offer = offer? else { return Err(garbled().into()) };
        letter::send(&answers, 0, 0, &FromClient::Ready(cards.to_vec()));
        match hear(&hears).await? {
            FromServer::Commit(theirs) => return Ok(theirs),
            FromServer::Release => {}
            _ => return Err(garbled().into()),
        }
    }
}
