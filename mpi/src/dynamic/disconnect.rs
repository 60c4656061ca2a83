//! Ending a connection.

use std::time::{Duration, Instant};

use super::work::{Stop, Work, sleep_until};
use crate::algorithms::Name;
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
        let (engine, meeting) = (self.engine().clone(), self.team().meeting(Name::CommDisconnect));
        Work::new(&engine, |_| async move {
            self.transfers_ended().await?;
            meeting.allgather_bytes(&[0]).await;
            if self.is_inter() {
                meeting.swap_bytes(&[0], &mut [0]).await;
            }
            self.transfers_ended().await?;
            let failure = meeting.outcome().err().filter(|why| why.class() != ErrorClass::PeerLost);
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
