//! What a program does with any request: `requests` tests, waits and releases, and `external` has the requests that
//! no protocol completes, and tasks.

mod external;
mod requests;

pub use external::Completion;
