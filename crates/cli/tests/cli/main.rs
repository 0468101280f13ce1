//! The built command, in all that it does offline. tests/command at the root has it against a gateway.

#[cfg(test)]
mod cases;
#[cfg(test)]
mod check;
#[cfg(test)]
mod docs;
#[cfg(test)]
mod folder;
#[cfg(test)]
mod openapi;
