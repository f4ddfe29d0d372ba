//! A host with several calls under way in one store, an async import, and a stream in each direction.
//! To build it on wasmtime instead, change the first two imports to `wasmtime` and `wasmtime::component`,
//! and leave out `ConcurrentStore`.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use breakeven::{Engine, Result, Store, StoreContextMut};
use breakeven_component::{
    Accessor, Component, ConcurrentStore, HasSelf, Linker, Source, StreamConsumer, StreamReader,
    StreamResult, bindgen,
};
use tokio::sync::mpsc;

bindgen!({
    inline: "
        package docs:shop@1.0.0;

        interface prices {
            look-up: async func(item: u32) -> u32;
        }

        world till {
            import prices;
            export with-tax: async func(item: u32) -> u32;
            export shout: async func(text: stream<u8>) -> stream<u8>;
        }
    ",
});

use docs::shop::prices;

#[derive(Default)]
struct Shop {
    answered: Vec<u32>,
}

impl prices::Host for Shop {}

impl<T> prices::HostWithStore<T> for HasSelf<Shop> {
    async fn look_up(accessor: &Accessor<T, Self>, item: u32) -> u32 {
        tokio::time::sleep(Duration::from_millis(item.into())).await;
        accessor.with(|mut access| access.get().answered.push(item));
        100 * item
    }
}

/// Sends on each write of a guest's, straight from its memory.
struct Forward(mpsc::UnboundedSender<Vec<u8>>);

impl<T> StreamConsumer<T> for Forward {
    type Item = u8;

    fn poll_consume(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        store: StoreContextMut<'_, T>,
        source: Source<'_, u8>,
        _finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let mut source = source.as_direct(store);
        let bytes = source.remaining().to_vec();
        source.mark_read(bytes.len());
        Poll::Ready(Ok(match self.0.send(bytes) {
            Ok(()) => StreamResult::Completed,
            Err(_) => StreamResult::Dropped,
        }))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let engine = Engine::default();
    let component = Component::new(&engine, include_str!("concurrent.wat"))?;
    let mut linker = Linker::new(&engine);
    Till::add_to_linker::<_, HasSelf<_>>(&mut linker, |shop| shop)?;
    let mut store = Store::new(&engine, Shop::default());
    let till = Till::instantiate_async(&mut store, &component, &linker).await?;

    let both = store.run_concurrent(async |accessor| {
        tokio::try_join!(
            till.call_with_tax(accessor, 20),
            till.call_with_tax(accessor, 1)
        )
    });
    assert_eq!(both.await??, (2400, 120));
    println!("prices came in the order {:?}", store.data().answered);

    let text = StreamReader::new(&mut store, b"break even".to_vec())?;
    let shouted = store.run_concurrent(async |accessor| -> Result<_> {
        let (sender, mut chunks) = mpsc::unbounded_channel();
        let output = till.call_shout(accessor, text).await?;
        accessor.with(|store| output.pipe(store, Forward(sender)))?;
        let mut all = Vec::new();
        while let Some(chunk) = chunks.recv().await {
            all.extend(chunk);
        }
        Ok(String::from_utf8(all)?)
    });
    let shouted = shouted.await??;
    assert_eq!(shouted, "BREAK EVEN");
    println!("the guest shouted {shouted}");
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
