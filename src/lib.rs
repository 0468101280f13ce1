//! The Worker: routes, each key's Durable Object, and the database. What to do with a call is
//! decided in `sluice-core` and carried out by `sluice-gate`; this crate gives them Cloudflare.

mod admin;
mod app;
mod archive;
mod console;
mod cron;
mod database;
mod edge;
mod identity;
mod object;
mod platform;

use serde_json::json;
use sluice_gate::{Host, LogLine, request_id};
use worker::{Context, Env, ScheduleContext, ScheduledEvent, event, web_sys};

use crate::app::App;
use crate::identity::oauth;
use crate::platform::{Platform, Reply, Request};

#[event(start)]
fn start() {
    platform::schedule_with_promises();
}

#[event(fetch)]
async fn fetch(request: web_sys::Request, env: Env, _context: Context) -> worker::Result<web_sys::Response> {
    let (platform, request) = (Platform::new(env), Request::new(request));
    let (started, request_id) = (platform.now(), || request_id(&*platform));
    let (route, reply) = match (App::new(&platform), request.path()) {
        _ if !request.has_plain_origin() => {
            ("unknown", Reply::errors(400, ["the Host header is not a host and a port"]))
        }
        (Err(missing), _) => ("setup", Reply::errors(503, [missing])),
        (Ok(app), "/mcp") => match edge::forward(&app, &request).await {
            // The key's object answered, and wrote the log line.
            Ok(response) => return Ok(response),
            Err(reply) => ("/mcp", reply),
        },
        (Ok(app), "/healthz") => ("/healthz", health(&app).await),
        (Ok(app), path) if path.starts_with("/admin/") => ("/admin", Box::pin(admin::serve(app, &request)).await),
        (Ok(app), path) if oauth::METADATA_PATHS.contains(&path) => {
            ("/.well-known", oauth::metadata(&app, &request).await)
        }
        (Ok(app), path) if console::serves(path) => ("/console", console::serve(app, &request).await),
        _ => ("unknown", Reply::errors(404, ["there is nothing here; the MCP endpoint is /mcp"])),
    };
    let duration_ms = (platform.now() - started).0;
    platform.log(&LogLine {
        message: "request",
        request_id: request_id(),
        method: route,
        status: reply.status,
        duration_ms,
        ..LogLine::default()
    });
    Ok(reply.into_response()?)
}

#[event(scheduled)]
async fn scheduled(event: ScheduledEvent, env: Env, _context: ScheduleContext) {
    let platform = Platform::new(env);
    match App::new(&platform) {
        Ok(app) => cron::run(&app, event.schedule() as u64).await,
        Err(missing) => platform.log(&LogLine::fault("cron", None, missing)),
    }
}

async fn health(app: &App) -> Reply {
    match app.check_storage().await {
        Ok(()) => Reply::json(200, &json!({"ok": true})),
        Err(fault) => {
            app.platform.log(&LogLine::fault("/healthz", None, fault));
            Reply::errors(
                503,
                ["storage is not in order: check the DB and KEYS bindings, and that the migrations are applied"],
            )
        }
    }
}
