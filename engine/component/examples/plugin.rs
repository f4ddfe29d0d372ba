//! A plugin host. To build it on wasmtime instead, change the two imports to `wasmtime` and
//! `wasmtime::component`.

use breakeven::{Engine, Result, Store};
use breakeven_component::{Component, HasSelf, Linker, Resource, ResourceTable, bindgen};

bindgen!({
    inline: "
        package docs:editor@1.0.0;

        interface documents {
            record span { start: u32, end: u32 }
            enum problem { out-of-range }

            resource document {
                constructor(text: string);
                slice: func(span: span) -> result<string, problem>;
            }
        }

        world plugin {
            use documents.{problem};
            import documents;
            export head: func(text: string, length: u32) -> result<string, problem>;
        }
    ",
    imports: { default: trappable },
    with: { "docs:editor/documents.document": Text },
});

use docs::editor::documents::{self, Span};

/// What a handle to a `document` stands for.
pub struct Text(String);

#[derive(Default)]
struct Editor {
    table: ResourceTable,
}

impl documents::Host for Editor {}

impl documents::HostDocument for Editor {
    fn new(&mut self, text: String) -> Result<Resource<Text>> {
        Ok(self.table.push(Text(text))?)
    }

    fn slice(&mut self, this: Resource<Text>, span: Span) -> Result<Result<String, Problem>> {
        let text = self
            .table
            .get(&this)?
            .0
            .get(span.start as usize..span.end as usize);
        Ok(text.map(String::from).ok_or(Problem::OutOfRange))
    }

    fn drop(&mut self, this: Resource<Text>) -> Result<()> {
        self.table.delete(this)?;
        Ok(())
    }
}

fn main() -> Result<()> {
    let engine = Engine::default();
    let component = Component::new(&engine, include_str!("plugin.wat"))?;
    let mut linker = Linker::new(&engine);
    Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |editor| editor)?;

    let mut store = Store::new(&engine, Editor::default());
    let plugin = Plugin::instantiate(&mut store, &component, &linker)?;
    assert_eq!(
        plugin.call_head(&mut store, "break even", 5)?,
        Ok("break".into())
    );
    assert_eq!(
        plugin.call_head(&mut store, "odd", 5)?,
        Err(Problem::OutOfRange)
    );
    assert!(store.data().table.is_empty());
    println!("the plugin answered, and dropped its documents");
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
