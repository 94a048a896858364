//! A conversation with a model, as the turn loop needs it. JWTs, routing, signatures, retries and quota stay in here.

mod connection;
mod retries;
mod rounds;
mod routing;
mod streaming;

pub use connection::{Connection, Interruption, until_cancelled};
pub use rounds::{Chat, ModelLimits, Round};
