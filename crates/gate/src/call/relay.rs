//! Resources, prompts and completion. They are relayed from the upstreams that the policy names
//! them for, under a scope and an `allow`, and screened like any other read.

use std::collections::HashSet;

use serde_json::{Value, json};
use sluice_core::decide::{Situation, for_the_record};
use sluice_core::json::{self, Object};
use sluice_core::policy::{Expr, Upstream};
use sluice_core::protocol::upstream::Reply;
use sluice_core::protocol::{Answer, Method, error};
use sluice_core::refusal::{Code, Refusal};
use sluice_core::time::Span;
use sluice_screen::{Kind, Rules};

use super::Call;
use super::converse::{Heard, Manner};

/// Pages read from one upstream to find which of several has a prompt.
const MAX_SEARCHED_PAGES: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Resources,
    Prompts,
}

/// An upstream that relays one family, and the terms on which it does.
#[derive(Clone, Copy)]
struct Source<'a> {
    name: &'a str,
    upstream: &'a Upstream,
    family: Family,
    scope: Option<&'a str>,
    allow: Option<&'a Expr>,
}

/// One page of a list, narrowed to what the key may have.
struct Page {
    items: Vec<Value>,
    next: Option<String>,
}

impl<'a> Call<'a> {
    pub(super) async fn relay(&mut self, arguments: Value) -> Result<Answer, Refusal> {
        let request = self.request;
        if request.method == Method::SetLogLevel {
            return self.set_log_level();
        }
        self.check_consent()?;
        let reference = |field: &str| request.params.get("ref")?.get(field)?.as_str();
        let (family, subject, kind, mut params) = match request.method {
            Method::ListResources | Method::ListTemplates => return self.list(Family::Resources).await,
            Method::ListPrompts => return self.list(Family::Prompts).await,
            Method::GetPrompt => (
                Family::Prompts,
                request.text("name"),
                Kind::Prompt,
                json!({"name": request.subject(), "arguments": arguments}),
            ),
            Method::Complete => {
                let (family, kind) = if reference("type") == Some("ref/prompt") {
                    (Family::Prompts, "ref/prompt")
                } else {
                    (Family::Resources, "ref/resource")
                };
                let subject = reference(family.subject());
                let mut params = Object::from_iter([("ref".into(), json!({"type": kind, family.subject(): subject}))]);
                params.extend(
                    ["argument", "context"]
                        .into_iter()
                        .filter_map(|name| Some((name.into(), request.params.get(name)?.clone()))),
                );
                (family, subject, Kind::Completion, params.into())
            }
            _ => (Family::Resources, request.text("uri"), Kind::Resource, json!({"uri": request.text("uri")})),
        };
        let subject = subject
            .ok_or_else(|| Code::InvalidParams.because(format!("The request has no `{}`.", family.subject())))?;
        let label = for_the_record(&self.screen, subject);
        self.ticket.row_mut().labels.insert(family.subject().into(), label);

        let source = self.source_of(family, subject).await?;
        if matches!(request.method, Method::Subscribe | Method::Unsubscribe) {
            // Sluice offers no subscriptions and keeps no stream to send updates on.
            return Ok(Answer::empty());
        }
        let rules = source.upstream.rules();
        self.screen.arguments(&rules, &mut params).map_err(|why| Code::MaskedArgument.because(why.to_string()))?;
        let manner = if request.method == Method::Complete { Manner::Closed } else { self.reading()? };
        let mut heard = self.request_of(source, request.method, params, manner).await;
        if let (Ok(Heard::Reply(Reply::Result(result))), Method::ReadResource) = (&mut heard, request.method) {
            self.keep_allowed_contents(source, result)?;
        }
        self.answer(heard, &rules, |screen, result| screen.message(&rules, result, kind))
    }

    /// One read can return other resources too, as a directory does its files.
    fn keep_allowed_contents(&self, source: Source<'a>, text: &mut String) -> Result<(), Refusal> {
        let mut result = json::parse(text).map_err(|error| {
            Code::UpstreamUnavailable
                .because(format!("Upstream `{}` sent a reply that is not usable JSON: {error}.", source.name))
        })?;
        if let Some(Value::Array(contents)) = result.get_mut("contents") {
            let before = contents.len();
            contents.retain(|content| source.allows_item(self.situation(), content, "uri"));
            if contents.len() < before {
                *text = result.to_string();
            }
        }
        Ok(())
    }

    /// The first page of every source. The cursor holds each source's own, for those with more.
    async fn list(&mut self, family: Family) -> Result<Answer, Refusal> {
        let (method, note) = (self.request.method, |cursor: &str| format!("cursor/{}", json::digest(&cursor.into())));
        let cursors: Option<Object> = match self.request.text("cursor") {
            Some(cursor) => Some(self.gate.account(|account| account.note(&note(cursor)))?.ok_or_else(|| {
                Code::InvalidParams.because("This cursor is unknown or has expired. List again from the start.")
            })?),
            None => None,
        };
        let mut sources = self.sources(family);
        sources.retain(|source| {
            source.admits(self.situation()).is_ok()
                && cursors.as_ref().is_none_or(|cursors| cursors.contains_key(source.name))
        });
        let (mut items, mut next, mut failures) = (Vec::new(), Object::new(), Vec::new());
        for source in &sources {
            let cursor = cursors.as_ref().and_then(|cursors| cursors.get(source.name)?.as_str());
            match self.page(*source, method, cursor).await {
                Ok(page) => {
                    items.extend(page.items);
                    next.extend(page.next.map(|cursor| (source.name.to_owned(), cursor.into())));
                }
                Err(refusal) => failures.push(refusal),
            }
        }
        // One upstream that is down does not hide the others.
        if let Some(refusal) = failures.pop().filter(|_| failures.len() + 1 == sources.len()) {
            return Err(refusal);
        }
        let mut result = Object::from_iter([(list_member(method).into(), items.into())]);
        if !next.is_empty() {
            self.gate
                .account(|account| account.keep_note(&note(&self.at.request_id), &next, self.now() + Span::HOUR))?;
            result.insert("nextCursor".into(), self.at.request_id.as_str().into());
        }
        let rules = match sources.as_slice() {
            [only] => only.upstream.rules(),
            _ => Rules::default(),
        };
        self.answer(Ok(Heard::Reply(Reply::Result(json::write(&result)))), &rules, |screen, result| {
            screen.message(&rules, result, Kind::Listing)
        })
    }

    async fn page(&mut self, source: Source<'a>, method: Method, cursor: Option<&str>) -> Result<Page, Refusal> {
        let params = cursor.map_or_else(|| json!({}), |cursor| json!({"cursor": cursor}));
        let reply = self.request_of(source, method, params, Manner::Silent).await?.into_reply()?;
        let mut result = match &reply {
            Reply::Result(result) => json::parse(result).ok(),
            Reply::Error(_) => (reply.error_code() == Some(error::METHOD_NOT_FOUND)).then_some(Value::Null),
        }
        .ok_or_else(|| {
            Code::UpstreamUnavailable
                .because(format!("Upstream `{}` could not list them. Try again later.", source.name))
        })?;
        let mut items = if let Some(Value::Array(items)) = result.get_mut(list_member(method)).map(Value::take) {
            items
        } else {
            Vec::new()
        };
        let field = if method == Method::ListTemplates { "uriTemplate" } else { source.family.subject() };
        items.retain(|item| source.allows_item(self.situation(), item, field));
        let next = result.get("nextCursor").and_then(Value::as_str).filter(|next| Some(*next) != cursor);
        Ok(Page { items, next: next.map(str::to_owned) })
    }

    /// The upstream to ask for a resource or a prompt: the first that allows it. Prompts need no
    /// `allow`, so where several upstreams could have one, their lists decide.
    async fn source_of(&mut self, family: Family, subject: &str) -> Result<Source<'a>, Refusal> {
        let mut sources = self.sources(family);
        sources.retain(|source| source.allows(self.situation(), subject));
        let first = *sources.first().ok_or_else(|| {
            Code::NotAllowed.because("This does not exist, or this key may not have it. List what it may have.")
        })?;
        sources.retain(|source| source.admits(self.situation()).is_ok());
        let Some(last) = sources.pop() else { return first.admits(self.situation()).map(|()| first) };
        for source in sources {
            if family == Family::Resources || self.has_prompt(source, subject).await {
                return Ok(source);
            }
        }
        Ok(last)
    }

    async fn has_prompt(&mut self, source: Source<'a>, name: &str) -> bool {
        let (mut cursor, mut seen) = (None, HashSet::new());
        while seen.len() < MAX_SEARCHED_PAGES && seen.insert(cursor.clone()) {
            match self.page(source, Method::ListPrompts, cursor.as_deref()).await {
                Ok(page)
                    if page.items.iter().any(|prompt| prompt.get("name").and_then(Value::as_str) == Some(name)) =>
                {
                    return true;
                }
                Ok(page) => cursor = page.next,
                Err(_) => break,
            }
        }
        false
    }

    async fn request_of(
        &mut self,
        source: Source<'a>,
        method: Method,
        params: Value,
        manner: Manner,
    ) -> Result<Heard, Refusal> {
        let no_arguments = json!({});
        let link = self.connect(source.name, source.upstream, self.rulebook.era(source.name), &no_arguments).await?;
        self.recheck(false, |situation| source.admits(situation))?;
        let headers = self.situation().headers(source.upstream, &no_arguments)?;
        let params = if let Value::Object(params) = params { params } else { Object::new() };
        self.converse(link, method, params, headers, &source.upstream.rules(), manner).await
    }

    fn sources(&self, family: Family) -> Vec<Source<'a>> {
        let source = |(name, upstream): (&'a str, &'a Upstream)| {
            let (scope, allow) = match family {
                Family::Resources => {
                    upstream.resources.as_ref().map(|resources| (&resources.scope, Some(&resources.allow)))?
                }
                Family::Prompts => upstream.prompts.as_ref().map(|prompts| (&prompts.scope, prompts.allow.as_ref()))?,
            };
            Some(Source { name, upstream, family, scope: scope.as_deref(), allow })
        };
        self.rulebook
            .policy
            .upstreams
            .iter()
            .filter_map(|(name, upstream)| source((name.get_ref(), upstream)))
            .collect()
    }
}

impl Family {
    /// The parameter that names one of them.
    fn subject(self) -> &'static str {
        match self {
            Self::Resources => "uri",
            Self::Prompts => "name",
        }
    }
}

impl Source<'_> {
    fn admits(self, situation: Situation<'_>) -> Result<(), Refusal> {
        situation.scope(self.scope, if self.family == Family::Resources { "resources" } else { "prompts" })
    }

    fn allows_item(self, situation: Situation<'_>, item: &Value, field: &str) -> bool {
        item.get(field).and_then(Value::as_str).is_some_and(|subject| self.allows(situation, subject))
    }

    fn allows(self, situation: Situation<'_>, subject: &str) -> bool {
        (self.family == Family::Prompts || !climbs(subject))
            && self.allow.is_none_or(|allow| situation.allows(allow, self.family.subject(), subject))
    }
}

/// Whether an upstream could resolve `uri` to something outside the prefix that `allow` saw.
fn climbs(uri: &str) -> bool {
    let mut uri = uri.to_ascii_lowercase();
    while uri.contains("%25") && uri.len() < 4096 {
        uri = uri.replace("%25", "%");
    }
    let plain = uri.replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    uri.contains("%25")
        || uri.contains(char::is_control)
        || plain.split(['/', '\\', '?', '#', ';']).any(|segment| segment.trim() == "..")
}

fn list_member(method: Method) -> &'static str {
    match method {
        Method::ListTemplates => "resourceTemplates",
        Method::ListPrompts => "prompts",
        _ => "resources",
    }
}
