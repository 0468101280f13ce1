//! Random bytes from the runtime, fetched in bulk: a call needs a few at a time, several times over.

use std::cell::RefCell;

const BULK: usize = 2048;

thread_local! {
    static UNUSED: RefCell<Vec<u8>> = RefCell::default();
}

#[expect(clippy::expect_used, reason = "the runtime always has a generator, and nothing is safe without one")]
pub(super) fn fill(bytes: &mut [u8]) {
    UNUSED.with_borrow_mut(|unused| {
        if unused.len() < bytes.len() {
            unused.resize(BULK + bytes.len(), 0);
            getrandom::fill(unused).expect("random bytes");
        }
        bytes.copy_from_slice(unused.drain(unused.len() - bytes.len()..).as_slice());
    });
}
