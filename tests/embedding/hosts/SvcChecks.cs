// Drives svc.bide: every type, failures, streams, and many calls at once.

using static Check;

static class SvcChecks
{
    public static async Task Values()
    {
        Same(await Svc.FetchAllAsync(["a", "né", ""]), [1, 3, 0]);
        Equal(await Svc.GreetAsync("世界"), "grüß dich, 世界");
        Equal(await Svc.MovedAsync(new(1, 1.5, "p"), 2), new Svc.Point(X: 3, Y: 3, Label: "p!"));
        Equal(await Svc.ClassAsync(def: 5, lambda: 3), 2);
        Equal(Svc.Shout("é"), "é!");
        await Svc.NothingAsync();

        await Echoes(Svc.EchoNumbersAsync, new Svc.Numbers(-1, -2, -3, -4, 5, 6, 7, ulong.MaxValue, 0.5f, 0.1, true));
        await Echoes(Svc.EchoTextAsync, "\0ß🙂");
        await Echoes<long?>(Svc.EchoOptionAsync, null);
        await Echoes<long?>(Svc.EchoOptionAsync, 0);
        await Echoes(Svc.EchoTupleAsync, ((byte)255, "t", false));
        await Echoes(Svc.EchoPairAsync, new Svc.PairIntStr(1, "one"));
        await Echoes<Svc.Color>(Svc.EchoColorAsync, new Svc.Color.Blue());
        await Echoes<Svc.Shape>(Svc.EchoShapeAsync, new Svc.Shape.Circle(2.5));
        await Echoes(Svc.EchoTreeAsync, await Svc.DeepTreeAsync(250));
        await Echoes(Svc.EchoLinkAsync, new Svc.Link("a", new("b", null)));
        await Echoes(Svc.RegisterAsync, new Svc.Words(Class: 1, Lambda: "l", Double: 2));
        Same<byte>(await Svc.EchoBytesAsync([0, 128, 255]), [0, 128, 255]);
        Same([.. (await Svc.EchoListsAsync([[], ["a", "b"]])).Select(row => string.Join('+', row))], ["", "a+b"]);
    }

    public static async Task Failures()
    {
        await Fails("ärger", () => Svc.FailAsync("ärger"));
        await Fails("Refusal { code: 4 }", () => Svc.RefuseAsync(4));
        await Fails("panic: ", () => Svc.DivideAsync(1, 0));
        await Fails("boom", () => Svc.PanicInTaskAsync("boom"));
        await Fails("no more", async () => await Svc.FailingTicksAsync().ToListAsync());
    }

    public static async Task Streams()
    {
        long before = Svc.Count();
        var ticks = Svc.TicksAsync(3);
        Same(await ticks.ToListAsync(), [0, 1, 2]);
        Same(await ticks.ToListAsync(), [0, 1, 2]);
        await foreach (long tick in Svc.TicksAsync(long.MaxValue))
        {
            if (tick == 2) break;
        }
        Equal(Svc.Count(), before + 3);
    }

    public static async Task ManyAtOnce()
    {
        long[] numbers = [.. Enumerable.Range(0, 10_000).Select(number => (long)number)];
        var calls = numbers.Select(number => Svc.DelayedAsync(number, 20)).ToList();
        GC.Collect();
        Same(await Task.WhenAll(calls), numbers);
    }

    static async Task Echoes<T>(Func<T, CancellationToken, Task<T>> echo, T value) =>
        Equal(await echo(value, default), value);
}
