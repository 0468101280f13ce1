//! The gate's host, and what it can reach: an upstream and a webhook receiver, both unreliable.

use std::rc::Rc;

use futures_executor::LocalSpawner;
use futures_util::task::LocalSpawnExt;
use serde_json::{Value, json};
use sluice_core::time::{Span, Timestamp};
use sluice_gate::{Host, HttpRequest, HttpResponse, LogLine, Task};

use crate::model;
use crate::world::World;

const HOOK_URL: &str = "https://hooks.example.com/";

pub struct Network {
    pub world: Rc<World>,
    pub spawner: LocalSpawner,
}

struct Response {
    status: u16,
    body: Option<Vec<u8>>,
}

type Fetched = Result<Box<dyn HttpResponse>, String>;

impl Host for Network {
    fn now(&self) -> Timestamp {
        self.world.now.get()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        bytes.fill_with(|| self.world.roll(0..256) as u8);
    }

    fn variable(&self, name: &str) -> Option<String> {
        [("HOOK_URL", HOOK_URL), ("HOOK_SECRET", "whsec_c2VjcmV0")]
            .into_iter()
            .find_map(|(known, value)| (known == name).then(|| value.into()))
    }

    fn sleep(&self, span: Span) -> Task<'static, ()> {
        self.world.sleep(span)
    }

    fn spawn(&self, task: Task<'static, ()>) {
        self.spawner.spawn_local(task).unwrap();
    }

    fn fetch(&self, request: HttpRequest) -> Task<'static, Fetched> {
        let (world, body) = (Rc::clone(&self.world), serde_json::from_str(&request.body.unwrap()).unwrap());
        if request.url == HOOK_URL {
            return Box::pin(receive_alert(world, body));
        }
        let sending = model::on_sending(&world, &body["params"]);
        Box::pin(serve(world, body, sending))
    }

    fn log(&self, _: &LogLine) {}
}

impl HttpResponse for Response {
    fn status(&self) -> u16 {
        self.status
    }

    fn header(&self, name: &str) -> Option<String> {
        (name == "content-type").then(|| "application/json".into())
    }

    fn chunk(&mut self) -> Task<'_, Result<Option<Vec<u8>>, String>> {
        Box::pin(async { Ok(self.body.take()) })
    }
}

async fn serve(world: Rc<World>, request: Value, sending: usize) -> Fetched {
    let reply = |result: Value| respond(200, json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    world.travel().await;
    if world.mishap(12) {
        return match world.roll(0..3) {
            0 => Err("the request was lost".into()),
            1 => respond(429, json!({})),
            _ => reply(json!({"content": [], "isError": true})),
        };
    }
    let revision = world.history.borrow_mut().run(sending);
    world.travel().await;
    if world.mishap(8) {
        return match world.roll(0..3) {
            0 => Err("the reply was lost".into()),
            1 => respond(502, json!({})),
            _ => std::future::pending().await,
        };
    }
    reply(json!({"content": [], "structuredContent": {"revision": revision}}))
}

async fn receive_alert(world: Rc<World>, alert: Value) -> Fetched {
    world.travel().await;
    if world.mishap(25) {
        return if world.mishap(50) { respond(500, json!({})) } else { std::future::pending().await };
    }
    world.history.borrow_mut().alerts.push(alert);
    respond(204, json!({}))
}

fn respond(status: u16, body: Value) -> Fetched {
    Ok(Box::new(Response { status, body: Some(body.to_string().into_bytes()) }))
}
