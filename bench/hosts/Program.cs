// Prints the microseconds that a call takes from C#: `host WIDTH BATCHES`.

using System.Diagnostics;

int width = int.Parse(args[0]), batches = int.Parse(args[1]);
await Microseconds(); // warms up
Console.WriteLine(await Microseconds());

async Task<double> Microseconds()
{
    var calls = new Task[width];
    var clock = Stopwatch.StartNew();
    for (int batch = 0; batch < batches; batch++)
    {
        for (int call = 0; call < width; call++) calls[call] = Trip.NothingAsync();
        await (width == 1 ? calls[0] : Task.WhenAll(calls));
    }
    return clock.Elapsed.TotalMicroseconds / (width * batches);
}
