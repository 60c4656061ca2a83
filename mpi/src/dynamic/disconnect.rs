//! Ending a connection.

use std::time::{Duration, Instant};

use super::work::{Stop, Work, sleep_until};
use crate::error::{ErrorClass, Result};
use crate::{Communicator, Request};

/// How often to look whether transfers that the program did not wait for have ended.
const LOOK: Duration = Duration::from_millis(1);

impl Communicator {
    /// Waits until the messages under way have been delivered and all ranks have called this. Afterwards
    /// either side may end without the other. *Collective.*
    ///
    /// Ranks that have died are not waited for, and are no error.
    pub fn disconnect(self) -> Result {
        self.start_disconnect()?.wait()
    }

    /// Starts [`disconnect`](Self::disconnect), which cannot be cancelled.
    pub fn start_disconnect(self) -> Result<Request<()>> {
        self.disconnecting().start()
    }

    /// The work of a disconnect.
    pub(crate) fn disconnecting(self) -> Work<()> {
        let (engine, link) = (self.engine().clone(), self.team().link());
        Work::new(&engine, |_| async move {
            self.transfers_ended().await?;
            let near = link.allgather_bytes(&[0]).await.map(drop);
            let far = if self.is_inter() { link.swap_bytes(&[0], &mut [0]).await } else { Ok(()) };
            self.transfers_ended().await?;
            // A rank that has lost a peer passes that on as a message of the wrong length.
            let failure = [near, far]
                .into_iter()
                .filter_map(Result::err)
                .find(|why| !matches!(why.class(), ErrorClass::PeerLost | ErrorClass::NotSame));
            failure.map(Stop::from).map_or(Ok(()), Err)
        })
    }

    async fn transfers_ended(&self) -> Result {
        while self.context().has_transfers() {
            sleep_until(self.engine(), Instant::now() + LOOK).await?;
        }
        Ok(())
    }
}
