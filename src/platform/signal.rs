//! Timers and abort signals as futures. Each takes its callback away when it is dropped: a timer
//! left pending keeps an object awake, and billed.

use futures_channel::oneshot;
use sluice_core::time::Span;
use wasm_bindgen::prelude::{Closure, JsCast, JsValue, wasm_bindgen};
use worker::web_sys::AbortSignal;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &Closure<dyn FnMut()>, millis: f64) -> f64;
    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(timer: f64);
}

/// Runs when dropped.
pub(super) struct Undo<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Undo<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

pub(super) async fn sleep(span: Span) {
    let (callback, rung) = once();
    let timer = set_timeout(&callback, span.0 as f64);
    let _clear = Undo(|| clear_timeout(timer));
    rung.await.ok();
}

pub(super) async fn aborted(signal: AbortSignal) {
    if !signal.aborted() {
        let (callback, rung) = once();
        signal.set_onabort(Some(AsRef::<JsValue>::as_ref(&callback).unchecked_ref()));
        let _clear = Undo(|| signal.set_onabort(None));
        rung.await.ok();
    }
}

fn once() -> (Closure<dyn FnMut()>, oneshot::Receiver<()>) {
    let (sender, receiver) = oneshot::channel();
    (Closure::once(move || sender.send(()).unwrap_or_default()), receiver)
}
