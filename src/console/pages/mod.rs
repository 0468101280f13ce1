//! One module for each part of the console, and the approval page.

pub mod approval;
pub mod approvals;
pub mod audit;
pub mod keys;
pub mod overview;
pub mod policy;
pub mod records;
