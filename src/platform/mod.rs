//! The Workers runtime as a [`Host`]. This sits on every call, so it binds the runtime directly
//! where `worker`'s wrappers would copy or parse what nobody reads.

mod body;
mod crypto;
mod memory;
mod outbound;
mod random;
mod reply;
mod request;
mod signal;
mod text;

use std::any::Any;
use std::rc::Rc;

use js_sys::{JSON, Promise, Reflect};
use serde::Serialize;
use sluice_core::audit::{Action, Outcome};
use sluice_core::json;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::{Host, HttpRequest, HttpResponse, LogLine, Task};
use wasm_bindgen::prelude::{JsCast, JsValue, wasm_bindgen};
use worker::wasm_bindgen_futures::{JsFuture, spawn_local};
use worker::{Env, web_sys};

pub use self::body::BodyError;
pub use self::crypto::signed_by;
pub use self::memory::FREE_BYTES;
use self::memory::Pool;
pub use self::reply::{Reply, with_headers};
pub use self::request::Request;
pub use self::text::with_constant;

const METRICS_BINDING: &str = "METRICS";

#[wasm_bindgen]
extern "C" {
    /// A binding, of whichever kind its name promises.
    type Binding;
    #[wasm_bindgen(method, catch, js_name = getByName)]
    fn get_by_name(this: &Binding, name: &str) -> Result<Binding, JsValue>;
    #[wasm_bindgen(method, catch, js_name = fetch)]
    fn forward(this: &Binding, request: &web_sys::Request) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch, js_name = fetch)]
    fn send(this: &Binding, url: &str, init: &JsValue) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch, js_name = writeDataPoint)]
    fn write_data_point(this: &Binding, point: &JsValue) -> Result<(), JsValue>;
}

pub struct Platform {
    env: Env,
}

#[derive(Serialize)]
struct Point<'a> {
    indexes: [&'a str; 1],
    blobs: (&'a str, Action, Outcome, &'a str, &'a str),
    doubles: (u64, u16, u8),
}

impl Platform {
    pub fn new(env: Env) -> Rc<Self> {
        Rc::new(Self { env })
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    /// Passes `request` to the Durable Object called `name`, body unread.
    pub async fn call_object(
        &self,
        namespace: &str,
        name: &str,
        request: &web_sys::Request,
    ) -> Result<web_sys::Response, String> {
        let sent = self.binding::<Binding>(namespace)?.get_by_name(name).and_then(|object| object.forward(request));
        let response = JsFuture::from(sent.map_err(|error| describe(&error))?).await;
        response.map(JsCast::unchecked_into).map_err(|error| describe(&error))
    }

    pub fn has_service(&self, name: &str) -> bool {
        self.binding::<Binding>(name)
            .is_ok_and(|binding| Reflect::get(&binding, &"fetch".into()).is_ok_and(|fetch| fetch.is_function()))
    }

    fn setting(&self, name: &str) -> Option<JsValue> {
        with_constant(name, |name| Reflect::get(&self.env, name).ok())
    }

    pub fn binding<T: JsCast>(&self, name: &str) -> Result<T, String> {
        let binding = self.setting(name).filter(JsValue::is_object);
        binding.map(JsCast::unchecked_into).ok_or_else(|| format!("the Worker has no binding {name}"))
    }

    /// An Analytics Engine data point for each call, a lost one included.
    /// The order of its fields is part of the documented queries.
    fn measure(&self, line: &LogLine) -> Option<()> {
        let lost = line.method == "/mcp" && line.status >= 500;
        let metrics = (line.action.is_some() || lost).then(|| self.binding::<Binding>(METRICS_BINDING).ok())??;
        let action = line.action.unwrap_or_default();
        let [tool, code, tenant] =
            [&line.tool, &line.code, &line.tenant].map(|field| field.as_deref().unwrap_or_default());
        let point = Point {
            indexes: [line.key_id.as_deref().unwrap_or_default()],
            blobs: (tool, action, line.outcome.unwrap_or_default(), code, tenant),
            doubles: (line.duration_ms, line.status, u8::from(action == Action::Update)),
        };
        metrics.write_data_point(&JSON::parse(&json::write(&point)).ok()?).ok()
    }
}

impl Host for Platform {
    fn now(&self) -> Timestamp {
        Timestamp(js_sys::Date::now() as u64)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        random::fill(bytes);
    }

    fn variable(&self, name: &str) -> Option<String> {
        let value = self.setting(name)?;
        // wrangler.toml can give a switch as a boolean.
        let text = value.as_string().or_else(|| value.as_bool().map(|flag| flag.to_string()))?;
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn sleep(&self, span: Span) -> Task<'static, ()> {
        Box::pin(signal::sleep(span))
    }

    fn spawn(&self, task: Task<'static, ()>) {
        spawn_local(task);
    }

    fn fetch(&self, request: HttpRequest) -> Task<'static, Result<Box<dyn HttpResponse>, String>> {
        let binding = request.binding.as_deref().map(|name| self.binding(name)).transpose();
        Box::pin(async move { outbound::fetch(binding?, request).await })
    }

    fn reserve(&self, bytes: usize) -> Task<'static, Box<dyn Any>> {
        Box::pin(async move {
            let lease = if bytes > FREE_BYTES { Some(Pool::Requests.lease(bytes).await) } else { None };
            Box::new(lease.inspect(|lease| lease.fill(bytes))) as Box<dyn Any>
        })
    }

    fn log(&self, line: &LogLine) {
        let text = json::write(line).into();
        if line.fault.is_some() {
            web_sys::console::error_1(&text)
        } else {
            web_sys::console::log_1(&text)
        }
        self.measure(line);
    }
}

/// Each time a future wakes, the executor calls `queueMicrotask`, which here is a call into the
/// runtime. If it does not see that function when it starts, it uses a promise, which V8 handles alone.
pub fn schedule_with_promises() {
    let (global, name) = (js_sys::global(), JsValue::from("queueMicrotask"));
    if let Ok(original) = Reflect::get(&global, &name) {
        Reflect::set(&global, &name, &JsValue::UNDEFINED).ok();
        spawn_local(async {});
        Reflect::set(&global, &name, &original).ok();
    }
}

/// The message of a JavaScript exception.
pub fn describe(error: &JsValue) -> String {
    let message = error.dyn_ref::<js_sys::Error>().map(|error| error.message().into());
    message.or_else(|| error.as_string()).unwrap_or_else(|| "an unknown error".into())
}
