//! Imports every operation of the given OpenAPI documents, and names each one that cannot be used.
//!
//!     cargo run -p sluice-rest --example survey -- api.json

use std::error::Error;

use sluice_rest::{OpenApi, Operation};

fn main() -> Result<(), Box<dyn Error>> {
    for file in std::env::args().skip(1) {
        let text = std::fs::read_to_string(&file).map_err(|error| format!("{file}: {error}"))?;
        let api = OpenApi::parse(&text).map_err(|error| format!("{file}: {error}"))?;
        let ids = api.operation_ids();
        let (mut imported, mut inline, mut largest) = (0, 0, 0);
        for id in &ids {
            match api.operation(id).and_then(|operation| compiled(id, operation)) {
                Ok(Operation { route, input_schema, .. }) => {
                    imported += 1;
                    inline += usize::from(route.inline(&input_schema).is_ok());
                    largest = input_schema.to_string().len().max(largest);
                }
                Err(reason) => println!("{reason}"),
            }
        }
        println!(
            "{file}: {imported} of {} operations import and compile; {inline} can be written out in a policy; \
             the largest schema has {largest} bytes",
            ids.len()
        );
    }
    Ok(())
}

fn compiled(id: &str, operation: Operation) -> Result<Operation, String> {
    let fault = |error| format!("the schema of `{id}` does not compile: {error:#}");
    let mut compiler = boon::Compiler::new();
    compiler.add_resource("urn:tool", operation.input_schema.clone()).map_err(fault)?;
    compiler.compile("urn:tool", &mut boon::Schemas::new()).map_err(fault)?;
    Ok(operation)
}
