//! A call's conversation with its upstream: sending it, passing on what the upstream says and asks
//! on the way, and turning the reply into a screened answer.

use serde_json::{Value, json};
use sluice_core::account::Permit;
use sluice_core::audit::Outcome;
use sluice_core::json::Object;
use sluice_core::policy::{Guarded, Upstream};
use sluice_core::protocol::upstream::{Message, Reply};
use sluice_core::protocol::{Answer, Era, Method, error, header};
use sluice_core::refusal::{Code, Refusal};
use sluice_screen::{Kind, Rules, Screen, Screened, TooLarge};

use super::Call;
use super::input::input_refused;
use crate::host::unless;
use crate::upstream::{Failure, Link, Outgoing, Target};

/// Rounds of input that an older client's call may go through with a 2026-07-28 upstream.
const MAX_ROUNDS: usize = 10;

/// How much of a conversation the client takes part in.
pub(super) enum Manner {
    /// It hears notifications, can cancel, and is asked for input. Holds input already given.
    Read(Object),
    /// It hears notifications and can cancel.
    Closed,
    /// It hears notifications. Input would be something that nobody previewed.
    Write,
    /// It can cancel. The reply is for Sluice.
    Silent,
}

pub(super) enum Heard {
    Reply(Reply),
    /// What to tell the client, where that is not the upstream's reply.
    Instead(Answer),
}

impl Heard {
    pub fn into_reply(self) -> Result<Reply, Refusal> {
        if let Self::Reply(reply) = self { Ok(reply) } else { Err(input_refused()) }
    }
}

impl<'a> Call<'a> {
    pub(super) async fn connect_for(&mut self, tool: Guarded<'a>, arguments: &Value) -> Result<Link<'a>, Refusal> {
        self.connect(&tool.pin.upstream, tool.upstream, tool.pin.era, arguments).await
    }

    /// Does all that must come before a request, such as a handshake, so that none of it stands
    /// between a decision and its sending.
    pub(super) async fn connect(
        &mut self,
        name: &'a str,
        upstream: &'a Upstream,
        era: Option<Era>,
        arguments: &Value,
    ) -> Result<Link<'a>, Refusal> {
        let target = Target {
            host: &*self.gate.host,
            name,
            upstream,
            tenant: self.at.caller.key.tenant.as_deref(),
            max_bytes: self.rulebook.policy.limits.upstream_bytes,
        };
        let headers = self.situation().headers(upstream, arguments)?;
        let link =
            Link::open(self.gate, target, &self.at.caller.key, era, &self.at.client.capabilities, &headers).await;
        link.map_err(|failure| failure.refusal(name, false))
    }

    pub(super) async fn carry_out(
        &mut self,
        permit: Permit<'a>,
        link: Link<'a>,
        manner: Manner,
    ) -> Result<Heard, Refusal> {
        let plan = permit.into_plan();
        let (tool, mut headers) = (plan.guarded, plan.headers);
        if let Some(request) = plan.rest {
            headers.extend(self.rest_headers(&manner));
            let reply = self.patiently(tool.upstream, &manner, link.rest(request, headers)).await?;
            link.conceal_credentials(&mut self.screen);
            return self.or_failed(reply.map(Heard::Reply), &link, &manner);
        }
        let mirrored = tool
            .mirrors()
            .iter()
            .filter_map(|mirror| Some((mirror.header.clone(), header::encode(&mirror.value(&plan.arguments)?))));
        headers.extend(mirrored.filter(|_| link.era() == Era::Stateless));
        let params =
            Object::from_iter([("name".into(), tool.pin.origin.clone().into()), ("arguments".into(), plan.arguments)]);
        self.converse(link, Method::CallTool, params, headers, &tool.tool.rules, manner).await
    }

    pub(super) async fn converse(
        &mut self,
        mut link: Link<'a>,
        method: Method,
        params: Object,
        headers: Vec<(String, String)>,
        rules: &Rules,
        manner: Manner,
    ) -> Result<Heard, Refusal> {
        let mut outgoing =
            Outgoing { id: String::new(), method, params, meta: self.meta(&manner, link.era()), headers };
        if let (Manner::Read(input), Era::Stateless) = (&manner, link.era()) {
            outgoing.params.extend(input.clone());
        }
        for _ in 0..MAX_ROUNDS {
            self.sent += 1;
            outgoing.id = format!("{}.{}", self.at.request_id, self.sent);
            let reply = match self.exchange(&mut link, &outgoing, rules, &manner).await? {
                Ok(reply) => reply,
                Err(failure) => return self.or_failed(Err(failure), &link, &manner),
            };
            let asked = reply.input_required();
            let wants_input = asked.is_some() || reply.error_code() == Some(error::MISSING_CAPABILITY);
            match asked {
                _ if wants_input && !matches!(manner, Manner::Read(_)) => return Err(input_refused()),
                None => return Ok(Heard::Reply(reply)),
                Some(asked) if self.at.client.era == Era::Stateless => {
                    return self.pass_question(asked, rules).map(Heard::Instead);
                }
                Some(asked) => {
                    outgoing.params.shift_remove("requestState");
                    outgoing.params.extend(self.gather_input(asked, rules).await?);
                }
            }
        }
        Err(input_refused())
    }

    /// Screens what was heard. `screen_result` knows what kind of result it is.
    pub(super) fn answer(
        &mut self,
        heard: Result<Heard, Refusal>,
        rules: &Rules,
        screen_result: impl FnOnce(&mut Screen<'a>, &str) -> Result<Screened, TooLarge>,
    ) -> Result<Answer, Refusal> {
        let stateless = self.at.client.era == Era::Stateless;
        let screened = match heard? {
            Heard::Instead(answer) => return Ok(answer),
            Heard::Reply(Reply::Result(result)) => screen_result(&mut self.screen, &result).map(Answer::result),
            Heard::Reply(reply) => {
                // These two are to JSON-RPC what a 5xx and a timeout are to HTTP.
                let undecided =
                    self.ticket.has_written() && matches!(reply.error_code(), Some(error::INTERNAL | error::TIMED_OUT));
                let status = if stateless && reply.error_code() == Some(error::MISSING_CAPABILITY) { 400 } else { 200 };
                self.screen.message(rules, &reply.error_for(self.at.client.era), Kind::Error).map(|error| {
                    Answer::error(error, status, if undecided { Outcome::Unknown } else { Outcome::Error })
                })
            }
        };
        screened.map_err(too_large)
    }

    /// One request and its reply. The outer error is the client's doing, and the inner the upstream's.
    async fn exchange(
        &mut self,
        link: &mut Link<'a>,
        outgoing: &Outgoing,
        rules: &Rules,
        manner: &Manner,
    ) -> Result<Result<Reply, Failure>, Refusal> {
        let (host, timeout) = (&*self.gate.host, link.target().upstream.timeout);
        let mut deadline = host.sleep(timeout);
        let mut stream = None;
        loop {
            let next = async {
                let stream = match &mut stream {
                    Some(stream) => stream,
                    unsent => unsent.insert(link.send(outgoing).await?),
                };
                link.next(stream, outgoing).await
            };
            let message = match self.unless_cancelled(manner, unless(&mut deadline, next)).await {
                Ok(message) => message.unwrap_or(Err(Failure::TimedOut(timeout))),
                Err(cancelled) => {
                    link.cancel(outgoing).await;
                    return Err(cancelled);
                }
            };
            link.conceal_credentials(&mut self.screen);
            match message {
                Err(failure) => return Ok(Err(failure)),
                Ok(Message::Reply { reply, .. }) => return Ok(Ok(reply)),
                Ok(Message::Notification { method, params }) => self.pass_notification(&method, &params, rules, manner),
                Ok(Message::Request { id, method, params }) => {
                    let input = match self
                        .at
                        .client
                        .can_answer(&method)
                        .filter(|method| matches!(manner, Manner::Read(_)) && *method != "roots/list")
                    {
                        Some(method) => {
                            let input = self.ask(method, &params, rules).await?;
                            // The time that a person takes is not the upstream's.
                            deadline = host.sleep(timeout);
                            input
                        }
                        None if method == "ping" => Ok(json!({})),
                        None => Err(
                            json!({"code": error::METHOD_NOT_FOUND, "message": "The gateway does not relay this request on this call."}),
                        ),
                    };
                    if unless(&mut deadline, link.reply(outgoing, id, input)).await.is_none() {
                        return Ok(Err(Failure::TimedOut(timeout)));
                    }
                }
            }
        }
    }

    /// Awaits `work` for as long as the upstream's timeout allows.
    async fn patiently<T>(
        &mut self,
        upstream: &Upstream,
        manner: &Manner,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<Result<T, Failure>, Refusal> {
        let timed = crate::within(&*self.gate.host, upstream.timeout, work);
        Ok(self.unless_cancelled(manner, timed).await?.unwrap_or(Err(Failure::TimedOut(upstream.timeout))))
    }

    /// Cancelling stops a read and never a write.
    async fn unless_cancelled<T>(&mut self, manner: &Manner, work: impl Future<Output = T>) -> Result<T, Refusal> {
        match manner {
            Manner::Write => Ok(work.await),
            _ => unless(&mut self.line.cancelled, work).await.ok_or_else(cancelled),
        }
    }

    fn or_failed(&self, heard: Result<Heard, Failure>, link: &Link<'_>, manner: &Manner) -> Result<Heard, Refusal> {
        let wrote = matches!(manner, Manner::Write);
        match heard {
            Err(Failure::TooLarge { answered: true, .. }) if wrote => Ok(Heard::Instead(Answer::result_withheld())),
            heard => heard.map_err(|failure| failure.refusal(link.target().name, wrote)),
        }
    }
}

pub(super) fn cancelled() -> Refusal {
    Code::Cancelled.because("The client cancelled this call, or did not answer it in time.")
}

pub(super) fn too_large(error: TooLarge) -> Refusal {
    Code::ResultTooLarge.because(format!(
        "{}. Ask for less: a smaller page, a filter, or a part.",
        error.to_string().trim_end_matches('.')
    ))
}
