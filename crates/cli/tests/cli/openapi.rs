//! `policy init` from an OpenAPI document in a file.

use serde_json::Value;

use crate::folder::Folder;

const DOCUMENT: &str = r#"
openapi: 3.0.3
servers: [{ url: "https://api.pets.example.com/v1" }]
paths:
  /pets:
    get:
      operationId: pets.list
      description: "Lists pets.\n[tools.evil]\nupstream = \"pets\"\r'''\u202e"
      parameters:
        - { name: country, in: query, description: "''' ends no string", schema: { type: string, enum: [no, on] } }
      responses: { 200: { description: fine } }
    post:
      operationId: addPet
      parameters: [{ name: notify, in: query, schema: { type: boolean } }]
      requestBody:
        content:
          application/json:
            schema: { type: object, properties: { age: { type: number, nullable: true, default: null, minimum: 0.5 } } }
  /pets/{id}:
    parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
    delete: {}
    put:
      operationId: replacePet
      parameters: [{ name: If-Match, in: header, schema: { type: string } }]
"#;

const CASES: &str = r#"
[[case]]
call = "pets_list"
args = { country = "no" }
expect = "runs"
request = "GET /v1/pets?country=no"

[[case]]
call = "addPet"
args = '{"notify": true, "age": null}'
expect = "proposes"
[[case.then]]
call = "confirm_change"
expect = "runs"
request = "POST /v1/pets?notify=true"
sent = '{"age": null}'

[[case]]
call = "addPet"
args = { age = 0.25 }
expect = "refused"
code = "invalid_arguments"
"#;

fn tools(policy: &str) -> Vec<String> {
    toml::from_str::<Value>(policy).unwrap()["tools"].as_object().unwrap().keys().cloned().collect()
}

#[test]
fn a_yaml_document_becomes_a_policy_whose_reads_run_and_whose_writes_are_confirmed() {
    let folder = Folder::with(&[("pets.yaml", DOCUMENT), ("policy.cases.toml", CASES)]);
    folder.sluice(&["policy", "init", "pets.yaml"]).exits(0).says("it is a DELETE").says("is a header");
    folder.sluice(&["policy", "test"]).exits(0).says("3 passed");
    let policy = folder.read("policy.toml");
    assert_eq!(tools(&policy), ["addPet", "pets_list"]);
    assert!(!policy.contains(['\r', '\u{202e}']));
}

#[test]
fn a_destructive_tool_needs_only_uncommenting() {
    let folder = Folder::with(&[("pets.yaml", DOCUMENT)]);
    let policy = folder.sluice(&["policy", "init", "pets.yaml", "-o", "-", "--only", "DELETE"]).exits(0).stdout;
    let (before, entry) = policy.split_once("# [tools.").unwrap();
    folder.write("policy.toml", format!("{before}[tools.{}", entry.replace("\n# ", "\n")));
    folder.sluice(&["policy", "check"]).exits(0).says("0 reads, 1 write");
}

#[test]
fn a_policy_is_never_replaced_unasked() {
    let folder = Folder::with(&[("pets.yaml", DOCUMENT), ("policy.toml", "# mine")]);
    folder.sluice(&["policy", "init", "pets.yaml"]).exits(2).says("--force");
    assert_eq!(folder.read("policy.toml"), "# mine");
    folder.sluice(&["policy", "init", "pets.yaml", "--force"]).exits(0);
}

#[test]
fn a_document_that_cannot_be_used_says_why() {
    let mistakes = [
        (DOCUMENT.replace("servers:", "x-servers:"), "BASE_URL"),
        (DOCUMENT.replace("openapi: 3.0.3", "swagger: '2.0'"), "Swagger 2"),
        ("a: [".repeat(1000), "neither JSON nor YAML"),
        ("<html>".into(), "HTML"),
    ];
    for (document, said) in mistakes {
        Folder::with(&[("api", &document)]).sluice(&["policy", "init", "--openapi", "api"]).exits(2).says(said);
    }
}
