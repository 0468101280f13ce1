//! A call's conversation with its upstream: sending it, passing on what the upstream says and asks
//! on the way, and turning the reply into a screened answer.

use serde_json::{Value, json};
use sluice_core::account::Permit;
use sluice_core::json::{self, Object};
use sluice_core::policy::{Guarded, Upstream};
use sluice_core::protocol::upstream::{InputRequired, Message, Reply};
use sluice_core::protocol::{Answer, Era, LogLevel, Method, error, header, meta};
use sluice_core::refusal::{Code, Refusal};
use sluice_screen::{Kind, Rules, Screen, Screened, TooLarge};

use super::Call;
use crate::host::unless;
use crate::line::INPUT_PATIENCE;
use crate::upstream::{Failure, Link, Outgoing, Target};
use crate::{random, request_id};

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
    /// The manner of a read, with the input that a 2026-07-28 client has come back with.
    pub(super) fn reading(&self) -> Result<Manner, Refusal> {
        let sent = |name| self.request.params.get(name).filter(|_| self.at.client.era == Era::Stateless);
        let mut input =
            Object::from_iter(sent("inputResponses").map(|responses| ("inputResponses".into(), responses.clone())));
        if let Some(sealed) = sent("requestState") {
            let invalid = || {
                Code::InvalidParams.because(
                    "This requestState has expired, or was not issued for this call. Start the call again without it.",
                )
            };
            let state =
                sealed.as_str().and_then(|sealed| self.at.subject.open(self.gate, sealed)).ok_or_else(invalid)?;
            let kept: Option<String> =
                self.gate.account(|account| account.note(&state_note(&state.question)))?.ok_or_else(invalid)?;
            input.extend(kept.map(|kept| ("requestState".into(), kept.into())));
        }
        Ok(Manner::Read(input))
    }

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
            headers.extend(
                self.caller(&manner).into_iter().map(|(name, value)| (rest_header(name), header::encode(&value))),
            );
            headers.push(("traceparent".into(), self.traceparent()));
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
                let status = if stateless && reply.error_code() == Some(error::MISSING_CAPABILITY) { 400 } else { 200 };
                self.screen
                    .message(rules, &reply.error_for(self.at.client.era), Kind::Error)
                    .map(|error| Answer::error(error, status))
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
                stream.next().await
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

    fn pass_notification(&mut self, method: &str, params: &str, rules: &Rules, manner: &Manner) {
        let client = &self.at.client;
        let field = |name: &str| json::parse(params).ok()?.get_mut(name).map(Value::take);
        let method = match method {
            _ if matches!(manner, Manner::Silent) || !client.takes_stream => return,
            "notifications/progress"
                if client.progress_token.is_some() && field(meta::PROGRESS_TOKEN) == client.progress_token =>
            {
                "notifications/progress"
            }
            "notifications/message"
                if self.log_level().is_some_and(|least| {
                    field("level").and_then(|level| serde_json::from_value(level).ok()) >= Some(least)
                }) =>
            {
                "notifications/message"
            }
            _ => return,
        };
        if let Ok(params) = self.screen.message(rules, params, Kind::Notification) {
            self.line.notify(method, params);
        }
    }

    /// Hands a 2026-07-28 upstream's question to a client of the same era, which will call again.
    fn pass_question(&mut self, asked: InputRequired, rules: &Rules) -> Result<Answer, Refusal> {
        let mut requests = Vec::new();
        for (key, request) in &asked.input_requests {
            let method = self
                .at
                .client
                .can_answer(&request.method)
                .filter(|_| self.screen.label(key) == *key)
                .ok_or_else(input_refused)?;
            requests.push((
                key.clone(),
                method,
                self.screen.message(rules, &request.params(), Kind::InputRequest).map_err(too_large)?,
            ));
        }
        let question = request_id(&*self.gate.host);
        self.gate.account(|account| {
            account.keep_note(&state_note(&question), &asked.request_state, self.now() + INPUT_PATIENCE)
        })?;
        Ok(Answer::input_required(&requests, &self.at.subject.seal(self.gate, &question, false)))
    }

    /// Puts a 2026-07-28 upstream's questions to an older client. Returns what to call again with.
    async fn gather_input(&mut self, asked: InputRequired, rules: &Rules) -> Result<Object, Refusal> {
        let mut responses = Object::new();
        for (key, request) in asked.input_requests {
            let method = self.at.client.can_answer(&request.method).ok_or_else(input_refused)?;
            responses.insert(key, self.ask(method, &request.params(), rules).await?.map_err(|_| input_refused())?);
        }
        self.recheck(false, |_| Ok(()))?;
        let state = asked.request_state.map(|state| ("requestState".into(), state.into()));
        Ok([("inputResponses".into(), responses.into())].into_iter().chain(state).collect())
    }

    async fn ask(
        &mut self,
        method: &'static str,
        params: &str,
        rules: &Rules,
    ) -> Result<Result<Value, Value>, Refusal> {
        let params = self.screen.message(rules, params, Kind::InputRequest).map_err(too_large)?;
        self.line.ask(method, params).await.ok_or_else(cancelled)
    }

    /// The least severe log message that the client wants.
    fn log_level(&self) -> Option<LogLevel> {
        let client = &self.at.client;
        match client.era {
            Era::Stateless => client.log_level,
            Era::Handshake => {
                self.gate.account(|account| account.note(&log_note(&client.session))).ok()?.or(Some(LogLevel::Info))
            }
        }
    }

    fn meta(&self, manner: &Manner, upstream_era: Era) -> Object {
        let client = &self.at.client;
        let caller =
            self.caller(manner).into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect::<Object>();
        let mut meta = Object::from_iter([
            (meta::CALLER.into(), caller.into()),
            ("traceparent".into(), self.traceparent().into()),
        ]);
        let heard = client.takes_stream && !matches!(manner, Manner::Silent);
        meta.extend(client.progress_token.clone().filter(|_| heard).map(|token| (meta::PROGRESS_TOKEN.into(), token)));
        if upstream_era == Era::Stateless {
            // An older client's level is looked up only when there is a message to filter.
            let level = if client.era == Era::Handshake { Some(LogLevel::Debug) } else { client.log_level };
            meta.extend(level.filter(|_| heard).map(|level| (meta::LOG_LEVEL.into(), json!(level))));
            meta.extend(
                matches!(manner, Manner::Read(_))
                    .then(|| (meta::CAPABILITIES.into(), client.capabilities.clone().into())),
            );
        }
        meta
    }

    /// What the upstream is told of who is calling.
    fn caller(&self, manner: &Manner) -> Vec<(&'static str, String)> {
        let row = self.ticket.row();
        let idempotency_key =
            matches!(manner, Manner::Write).then(|| row.proposal_id.as_ref().unwrap_or(&row.request_id));
        let facts = [
            ("key_id", Some(&row.key_id)),
            ("tenant", row.tenant.as_ref()),
            ("request_id", Some(&row.request_id)),
            ("proposal_id", row.proposal_id.as_ref()),
            ("approver", row.actor.as_ref()),
            ("idempotency_key", idempotency_key),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name, value?.clone()))).collect()
    }

    fn traceparent(&self) -> String {
        let trace_id = self.ticket.row().trace_id.as_deref().unwrap_or_default();
        format!("00-{trace_id}-{}-01", hex::encode(random::<8>(&*self.gate.host)))
    }
}

pub(super) fn cancelled() -> Refusal {
    Code::Cancelled.because("The client cancelled this call, or did not answer it in time.")
}

pub(super) fn log_note(session: &str) -> String {
    format!("log/{}", json::digest(&session.into()))
}

fn state_note(question: &str) -> String {
    format!("state/{question}")
}

fn rest_header(fact: &str) -> String {
    let name = fact.replace('_', "-");
    if name == "idempotency-key" { name } else { format!("sluice-{name}") }
}

fn input_refused() -> Refusal {
    Code::InputRefused.because("The upstream asked for further input, which is passed on only for reads, and only to a client that can give it. Put what it needs in the arguments, or tell the user.")
}

fn too_large(error: TooLarge) -> Refusal {
    Code::ResultTooLarge.because(format!(
        "{}. Ask for less: a smaller page, a filter, or a part.",
        error.to_string().trim_end_matches('.')
    ))
}
