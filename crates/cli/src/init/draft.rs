//! The text of a first policy. Reads run, writes need confirmation, and what is destructive or
//! would not pass a push is left in comments. Each tool's entry goes through the gateway's own
//! checks before it is written.

use serde_json::{Value, json};
use sluice_core::json;
use sluice_core::policy::{Definition, MAX_POLICY_BYTES, Offer, Pins, Policy, Problem};

use super::{names, unusable};
use crate::failure::{Exit, Result};
use crate::gateway::text;
use crate::visible;

const QUOTED_CHARS: usize = 200;
const PREAMBLE: &str = r#"# A first policy, from `sluice policy init`. A tool that is not named here does not exist for agents.
#
# Reads run at once. A write returns a proposal, and is sent only when the agent confirms it; for a
# person to approve it first, set tier = "approve". Which tools only read is the upstream's own word,
# so check each `effect`. Personal data and secrets in results are masked.
#
# To refuse a confirmation when what it changes has changed since the proposal, add to the write:
#   inspect = { tool = "a_read_tool", args = "{'id': args.id}" }
#   watch = "state"
"#;

pub struct Draft {
    pub text: String,
    /// For each of the upstream's tools: its name here, its `treatment`, and `why`.
    pub tools: Vec<Value>,
}

/// The upstream that a policy is drafted for.
pub struct Origin {
    pub name: String,
    pub url: String,
    /// As TOML.
    pub auth: Option<String>,
    pub routes: Routes,
}

/// How the policy tells the gateway where a REST tool's arguments go.
#[derive(PartialEq)]
pub enum Routes {
    /// The upstream is an MCP server.
    None,
    /// By naming an operation of the document at this URL.
    Document(String),
    WrittenOut,
}

#[derive(Clone, Copy)]
enum Treatment {
    Read,
    Write(&'static str),
    Destructive(&'static str),
}

impl Draft {
    pub fn new(origin: &Origin, offer: &Offer) -> Result<Self> {
        origin.accepts("", None).map_err(|problems| unusable(&problems))?;
        let (mut running, mut confirmed, mut withheld, mut tools) =
            (String::new(), String::new(), String::new(), Vec::new());
        for (name, alias) in names::aliases(offer.tools.keys().map(String::as_str)) {
            let Some(definition) = offer.tools.get(name) else { continue };
            let entry = definition.as_ref().map_err(String::clone).and_then(|definition| {
                let treatment = Treatment::of(name, definition);
                Ok((treatment, about(definition), origin.entry(name, &alias, definition, treatment)?))
            });
            let (section, block, treatment, why) = match entry {
                Ok((Treatment::Read, about, entry)) => (&mut running, about + &entry, "runs", "it only reads".into()),
                Ok((Treatment::Write(why), about, entry)) => {
                    (&mut confirmed, about + &entry, "needs confirmation", why.into())
                }
                Ok((Treatment::Destructive(why), about, entry)) => {
                    let entry: String = entry.lines().map(|line| format!("# {line}\n")).collect();
                    (&mut withheld, about + &entry, "commented out", why.into())
                }
                Err(why) => {
                    (&mut withheld, format!("# Cannot be used: {}\n{}", quoted(name), comment(&why)), "left out", why)
                }
            };
            section.extend(["\n", &block]);
            tools.push(json!({"tool": alias, "name": name, "treatment": treatment, "why": why}));
        }

        let sections = [
            ("Reads", running),
            ("Writes", confirmed),
            ("Left out. To offer a destructive tool, remove the `# ` before its settings", withheld),
        ];
        let sections = sections.iter().filter(|(_, entries)| !entries.is_empty());
        let sections: String =
            sections.map(|(heading, entries)| format!("\n# ---- {heading} ----\n{entries}")).collect();
        let text = format!("{PREAMBLE}\n{}{sections}", origin.table());
        if text.len() > MAX_POLICY_BYTES {
            let (count, limit) = (tools.len(), MAX_POLICY_BYTES >> 20);
            return Err(Exit::No.because(format!(
                "{count} tools are more than a policy's {limit} MB can hold; choose some with --only"
            )));
        }
        Ok(Self { text, tools })
    }
}

impl Origin {
    pub fn table(&self) -> String {
        let document = if let Routes::Document(url) = &self.routes { Some(visible::toml(url)) } else { None };
        let settings = [
            ("kind", (self.routes != Routes::None).then(|| visible::toml("rest"))),
            ("url", Some(visible::toml(&self.url))),
            ("openapi", document),
            ("auth", self.auth.as_ref().map(|auth| format!("{auth} # the name of a Worker secret"))),
        ];
        let bare = self.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        table(&format!("upstreams.{}", if bare { self.name.clone() } else { visible::toml(&self.name) }), settings)
    }

    /// One tool's table, or why a push would reject it.
    fn entry(
        &self,
        name: &str,
        alias: &str,
        definition: &Definition,
        treatment: Treatment,
    ) -> std::result::Result<String, String> {
        let (effect, tier) = match treatment {
            Treatment::Read => ("read", None),
            Treatment::Write(_) => ("write", Some("confirm")),
            Treatment::Destructive(_) => ("write", Some("approve")),
        };
        let mut settings = vec![
            ("upstream", Some(visible::toml(&self.name))),
            ("name", (self.routes == Routes::None && name != alias).then(|| visible::toml(name))),
            ("operation", matches!(self.routes, Routes::Document(_)).then(|| visible::toml(name))),
            ("effect", Some(visible::toml(effect))),
            ("tier", tier.map(visible::toml)),
            ("allow_destructive", matches!(treatment, Treatment::Destructive(_)).then(|| "true".into())),
        ];
        if let (Routes::WrittenOut, Some(route)) = (&self.routes, &definition.route) {
            let schema = definition.input_schema();
            let inline =
                route.inline(schema).map_err(|why| format!("{why}, which needs the document as JSON at a URL"))?;
            let query: Vec<_> = inline.query.iter().map(|name| visible::toml(name)).collect();
            settings.extend([
                ("description", Some(visible::toml(&text(&definition.tool, "description")))),
                ("method", Some(visible::toml(inline.method))),
                ("path", Some(visible::toml(&inline.path))),
                ("query", (!query.is_empty()).then(|| format!("[{}]", query.join(", ")))),
                // As JSON, since TOML has no null. With no quote in it, nothing can end the string.
                ("schema", Some(format!("'''\n{}'''", visible::json(&outlined(schema, 0)).replace('\'', "\\u0027")))),
            ]);
        }
        let entry = table(&format!("tools.{alias}"), settings);
        self.accepts(&entry, Some((name, definition))).map_err(|problems| {
            let reasons: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
            reasons.join("; ").replace(&format!("tool `{alias}`: "), "")
        })?;
        Ok(entry)
    }

    /// Whether a push would take this upstream with `entry`, if the upstream offered `tool`.
    fn accepts(&self, entry: &str, tool: Option<(&str, &Definition)>) -> std::result::Result<(), Vec<Problem>> {
        let policy = Policy::parse(&(self.table() + entry)).map_err(|problem| vec![problem])?;
        let problems = policy.check();
        if !problems.is_empty() {
            return Err(problems);
        }
        let tools = tool.map(|(name, definition)| (name.to_owned(), Ok(definition.clone()))).into_iter().collect();
        policy.pin(&Pins::new(), &[(self.name.clone(), Offer { era: None, tools })].into()).map(drop)
    }
}

impl Treatment {
    fn of(name: &str, definition: &Definition) -> Self {
        let (route, hint) = (definition.route.as_ref(), |hint| definition.hint(hint));
        if definition.is_destructive() {
            Self::Destructive(if route.is_some() { "it is a DELETE" } else { "it is marked destructive" })
        } else if hint("readOnlyHint") == Some(true) {
            Self::Read
        } else if hint("destructiveHint").is_none() && names::sounds_destructive(name) {
            Self::Destructive("its name sounds destructive")
        } else if route.is_some_and(|route| route.is_safe()) {
            Self::Read
        } else if route.is_some() || hint("readOnlyHint").is_some() {
            Self::Write("it writes")
        } else {
            Self::Write("it does not say that it only reads")
        }
    }
}

fn table(name: &str, settings: impl IntoIterator<Item = (&'static str, Option<String>)>) -> String {
    let lines = settings.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
    [format!("[{name}]\n")].into_iter().chain(lines).collect()
}

/// A schema with a line for each of its keywords, and for each of its properties.
fn outlined(value: &Value, depth: usize) -> String {
    let Some(members) = value.as_object().filter(|members| depth < 2 && !members.is_empty()) else {
        return value.to_string();
    };
    let indent = "  ".repeat(depth);
    let line = |(name, member)| format!("{indent}  {}: {}", json::write(name), outlined(member, depth + 1));
    format!("{{\n{}\n{indent}}}", members.iter().map(line).collect::<Vec<_>>().join(",\n"))
}

/// The comments above a tool.
fn about(definition: &Definition) -> String {
    let route = definition.route.as_ref().map(|route| format!("{} {}", route.method(), route.path()));
    let said =
        ["description", "title"].into_iter().map(|name| text(&definition.tool, name)).find(|said| !said.is_empty());
    let said = said.filter(|said| Some(said) != route.as_ref());
    route.into_iter().chain(said).map(|said| comment(&said)).collect()
}

/// An upstream's words stay on one line and in quotes, so that they are no setting even if the line
/// is uncommented with its neighbours.
fn comment(said: &str) -> String {
    format!("# {}\n", quoted(said))
}

fn quoted(said: &str) -> String {
    let mut said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    if json::shorten(&mut said, QUOTED_CHARS) {
        said.push('…');
    }
    visible::toml(&said)
}
