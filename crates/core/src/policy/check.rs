//! Everything that rejects a policy and can be found without asking an upstream.

use toml::Spanned;

use super::{
    Auth, Expr, Format, Inspect, Kind, Policy, Problem, Table, Tier, Tool, Upstream, Webhook, suggestion, trusted_url,
};
use crate::alert;
use crate::builtin::Builtin;
use crate::protocol::header;
use crate::refusal::Code;

const MAX_NAME_CHARS: usize = 64;
/// The gateway's own secrets. A policy that could name them could send them anywhere.
const OWN_SECRETS: [&str; 3] = ["ADMIN_TOKEN", "SIGNING_SECRET", "SIGNING_SECRET_PREVIOUS"];

impl Policy {
    /// Every problem in the policy, in the order of the file.
    pub fn check(&self) -> Vec<Problem> {
        let mut check = Check { policy: self, problems: Vec::new() };
        check.settings();
        self.upstreams.iter().for_each(|(name, upstream)| check.upstream(name, upstream));
        self.webhooks.iter().for_each(|(name, webhook)| check.webhook(name, webhook));
        self.tools.iter().for_each(|(name, tool)| check.tool(name, tool));
        check.problems.sort_by_key(|problem| (problem.line, problem.column));
        check.problems
    }

    /// The service bindings that the policy names and that do not `exist`.
    pub fn check_bindings(&self, exists: impl Fn(&str) -> bool) -> Vec<Problem> {
        let missing = self
            .upstreams
            .values()
            .filter_map(|upstream| upstream.binding.as_ref())
            .filter(|name| !exists(name.get_ref()));
        missing
            .map(|name| {
                self.problem(
                    name,
                    format!(
                        "the Worker has no service binding `{}`; add it to wrangler.toml and deploy",
                        name.get_ref()
                    ),
                )
            })
            .collect()
    }

    /// The secrets that the policy names and that `secret` lacks, or holds in an unusable form.
    pub fn check_secrets(&self, secret: impl Fn(&str) -> Option<String>) -> Vec<Problem> {
        let mut check = Check { policy: self, problems: Vec::new() };
        for name in self.secret_names() {
            let message =
                format!("the Worker has no secret `{0}`; set it with `wrangler secret put {0}`", name.get_ref());
            check.that(secret(name.get_ref()).is_some(), &name, message);
        }
        for webhook in self.webhooks.values() {
            if let Some(url) = secret(webhook.url_secret.get_ref()) {
                check.ok(
                    &webhook.url_secret,
                    trusted_url(&url).map_err(|why| format!("the secret `{}`: {why}", webhook.url_secret.get_ref())),
                );
            }
            if let Some(name) = &webhook.signing_secret {
                let usable = secret(name.get_ref()).is_none_or(|value| alert::signing_key(&value).is_some());
                check.that(usable, name, format!("the secret `{}` must be `whsec_` and then base64", name.get_ref()));
            }
        }
        check.problems
    }
}

struct Check<'a> {
    policy: &'a Policy,
    problems: Vec<Problem>,
}

impl<'a> Check<'a> {
    fn settings(&mut self) {
        let policy = self.policy;
        for origin in &policy.allowed_origins {
            let text = origin.get_ref().trim_end_matches('/');
            let bare =
                text.split_once("://").is_some_and(|(_, host)| !host.is_empty() && !host.contains(['/', '*', ' ']));
            self.that(
                bare,
                origin,
                "an origin is a scheme, a host and perhaps a port, like \"https://app.example.com\"",
            );
        }
        if let Some(screen) = &policy.screen {
            self.ok(screen, screen.get_ref().check());
        }
        for (name, budget) in &policy.budgets {
            self.that(
                budget.per_call.is_some() || budget.per_day.is_some(),
                name,
                "a budget needs `per_call`, `per_day` or both",
            );
        }
        for name in policy.budgets.keys().chain(policy.upstreams.keys()).chain(policy.webhooks.keys()) {
            self.name(name);
        }
        for name in policy.secret_names() {
            let text = *name.get_ref();
            self.that(
                !OWN_SECRETS.contains(&text),
                &name,
                format!("`{text}` is the gateway's own secret, and never leaves it"),
            );
            let named = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            self.that(
                named,
                &name,
                "give the name of a Worker secret, like DESK_TOKEN; a policy holds no secret values",
            );
        }
        if let Some(oauth) = &policy.oauth {
            [&oauth.issuer].into_iter().chain(&oauth.jwks_url).for_each(|url| self.url(url));
            oauth.expressions().for_each(|expr| self.expr(expr, &["claims", "now"]));
        }
        if let Some(access) = &policy.access {
            self.url(&access.issuer);
        }
        let audiences = policy.oauth.iter().map(|oauth| &oauth.audience);
        for audience in audiences.chain(policy.access.iter().map(|access| &access.audience)) {
            self.that(!audience.get_ref().trim().is_empty(), audience, "`audience` is the `aud` that tokens must have");
        }
    }

    fn upstream(&mut self, name: &Spanned<String>, upstream: &Upstream) {
        match (&upstream.url, &upstream.binding) {
            (None, None) => self.that(false, name, "an upstream needs a `url` or a `binding`"),
            (Some(url), None) => self.url(url),
            // A binding's traffic stays inside Cloudflare, whatever its scheme.
            (Some(url), Some(_)) => self.ok(url, trusted_url(&url.get_ref().replacen("http://", "https://", 1))),
            (None, Some(_)) => {}
        }
        for (header, value) in &upstream.headers {
            self.that(
                header::is_settable(header.get_ref()),
                header,
                format!("a policy cannot set the header `{}`; credentials go in `auth`", header.get_ref()),
            );
            self.expr(value, &["args", "key", "now"]);
        }
        match &upstream.auth {
            Some(Auth::Header { name: header, .. }) => {
                self.that(header::is_name(header), name, format!("`{header}` is not a header name"))
            }
            Some(Auth::Oauth(client)) => self.url(&client.token_url),
            _ => {}
        }
        if let Some(resources) = &upstream.resources {
            self.expr(&resources.allow, &["uri", "key", "now"]);
        }
        if let Some(allow) = upstream.prompts.as_ref().and_then(|prompts| prompts.allow.as_ref()) {
            self.expr(allow, &["name", "key", "now"]);
        }
        match upstream.kind {
            Kind::Rest => self.that(
                upstream.resources.is_none() && upstream.prompts.is_none(),
                name,
                "a REST upstream has no resources or prompts",
            ),
            Kind::Mcp => {
                self.that(upstream.openapi.is_none(), name, "`openapi` is for an upstream with `kind = \"rest\"`")
            }
        }
    }

    fn webhook(&mut self, name: &Spanned<String>, webhook: &Webhook) {
        let signed = webhook.signing_secret.is_some() || webhook.format == Format::Slack;
        self.that(signed, name, "a JSON webhook needs a `signing_secret`");
    }

    fn tool(&mut self, name: &Spanned<String>, tool: &Tool) {
        self.name(name);
        self.that(
            Builtin::named(name.get_ref()).is_none(),
            name,
            format!("`{}` is one of Sluice's own tools; list this one under another name, with `name`", name.get_ref()),
        );
        if let Some(upstream) = self.entry("upstream", &tool.upstream, &self.policy.upstreams) {
            self.route(name, tool, upstream);
        }
        let variables: &[&str] =
            if tool.inspect.is_some() { &["args", "key", "now", "state"] } else { &["args", "key", "now"] };
        tool.expressions().for_each(|expr| self.expr(expr, variables));
        tool.labels.keys().for_each(|label| self.name(label));
        for budget in tool.spend.keys() {
            self.entry("budget", budget, &self.policy.budgets);
        }
        for code in tool.require.iter().filter_map(|rule| rule.code.as_ref()) {
            self.name(code);
            let own = code.get_ref() != "rule_failed" && Code::NAMES.contains(&code.get_ref().as_str());
            self.that(!own, code, format!("`{}` is one of Sluice's own codes; choose another", code.get_ref()));
        }
        match (&tool.inspect, &tool.watch) {
            (Some(inspect), watch) => {
                self.inspect(inspect);
                let message = "a tool that is inspected and can be proposed needs `watch`: what must not change before it is confirmed, such as \"state\"";
                self.that(watch.is_some() || !tool.can_be_proposed(), name, message);
            }
            (None, Some(watch)) => {
                self.that(false, watch.source(), "`watch` needs `inspect`, which fetches the state to watch")
            }
            (None, None) => {}
        }
        self.that(
            tool.rules.reveal.is_empty() || tool.can_be_proposed(),
            name,
            "`reveal` applies to a confirmation's reply, so it needs tier confirm or approve",
        );
    }

    fn route(&mut self, name: &Spanned<String>, tool: &Tool, upstream: &Upstream) {
        let written = tool.method.is_some() || tool.path.is_some() || tool.schema.is_some() || !tool.query.is_empty();
        match (upstream.kind, &tool.operation) {
            (Kind::Mcp, operation) => {
                self.that(
                    !written && operation.is_none(),
                    name,
                    "`method`, `path`, `query`, `schema` and `operation` are for an upstream with `kind = \"rest\"`",
                );
            }
            (Kind::Rest, Some(operation)) => {
                self.that(upstream.openapi.is_some(), operation, "`operation` needs `openapi` on the upstream");
                self.that(!written, operation, "give `operation`, or `method`, `path` and `schema`, but not both");
            }
            (Kind::Rest, None) => {
                self.ok(name, tool.written_definition(name.get_ref()).and_then(|definition| definition.check(tool)))
            }
        }
    }

    fn inspect(&mut self, inspect: &Inspect) {
        inspect.args.iter().for_each(|args| self.expr(args, &["args", "key", "now"]));
        if let Some(tool) = self.entry("tool", &inspect.tool, &self.policy.tools) {
            let plain = !tool.writes()
                && tool.tier() == Tier::Auto
                && !tool.can_be_proposed()
                && tool.inspect.is_none()
                && tool.spend.is_empty();
            self.that(
                plain,
                &inspect.tool,
                "`inspect` calls a read tool of tier auto that has no `inspect`, `approve_when` or `spend` of its own",
            );
        }
    }

    fn entry<T>(&mut self, what: &str, name: &Spanned<String>, table: &'a Table<T>) -> Option<&'a T> {
        let text = name.get_ref().as_str();
        let entry = table.get(text);
        if entry.is_none() {
            let hint = suggestion(text, table.keys().map(|known| known.get_ref().as_str()));
            self.that(false, name, format!("unknown {what} `{text}`{hint}"));
        }
        entry
    }

    fn name(&mut self, name: &Spanned<String>) {
        let text = name.get_ref();
        let safe = (1..=MAX_NAME_CHARS).contains(&text.len())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        let alias = if self.policy.tools.contains_key(text.as_str()) {
            "; clients reject other tool names, so choose one and put the upstream's in `name`"
        } else {
            ""
        };
        self.that(safe, name, format!("`{text}` must be 1 to {MAX_NAME_CHARS} letters, digits, `_` or `-`{alias}"));
    }

    fn expr(&mut self, expr: &Expr, variables: &[&str]) {
        self.ok(expr.source(), expr.check(variables));
    }

    fn url(&mut self, url: &Spanned<String>) {
        self.ok(url, trusted_url(url.get_ref()));
    }

    fn ok<T, V>(&mut self, item: &Spanned<T>, result: Result<V, String>) {
        if let Err(message) = result {
            self.that(false, item, message);
        }
    }

    fn that<T>(&mut self, holds: bool, item: &Spanned<T>, otherwise: impl Into<String>) {
        if !holds {
            self.problems.push(self.policy.problem(item, otherwise));
        }
    }
}
