//! The core's decisions through its public API, a file a topic.
#![cfg(test)]

mod bounds;
mod budgets;
mod chain;
mod expressions;
mod fixture;
mod problems;
mod schemas;
mod windows;
