//! Sluice's decisions, as plain synchronous code. Time, randomness and storage are passed in, so
//! the Worker, the command and the simulation all decide with the same functions.

pub mod account;
pub mod alert;
pub mod amount;
pub mod archive;
pub mod audit;
pub mod builtin;
pub mod decide;
pub mod json;
pub mod jwt;
pub mod key;
pub mod keyring;
pub mod policy;
pub mod protocol;
pub mod refusal;
pub mod schema;
pub mod strength;
pub mod time;
pub mod token;
