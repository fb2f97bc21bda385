namespace Antmicro.Renode.Peripherals.Dse
{
    using System;

    // Drops a set's least recently used line, or one by a seeded chance. A line may be filled a part
    // at a time.
    internal class Cache
    {
        public const uint AnyWay = uint.MaxValue;

        public Cache(uint bytes, uint ways, uint lineBytes, uint partBytes, bool byChance = false)
        {
            chance = byChance ? new Random(0) : null;
            lineShift = (int)Math.Round(Math.Log(lineBytes, 2));
            partShift = (int)Math.Round(Math.Log(partBytes, 2));
            this.ways = Math.Min(ways, bytes / lineBytes);
            sets = this.ways == 0 ? 0 : bytes / lineBytes / this.ways;
            lines = new Line[sets * this.ways];
        }

        public bool Holds(uint address)
        {
            var place = Find(address >> lineShift);
            return place >= 0 && (lines[place].Parts & PartOf(address)) != 0;
        }

        // Whether it was a hit. Either way, the cache holds the address afterwards.
        public bool Use(uint address)
        {
            if(sets == 0) return false;
            var tag = address >> lineShift;
            var place = Find(tag);
            if(place < 0) place = Replace(tag);
            var hit = (lines[place].Parts & PartOf(address)) != 0;
            lines[place].Parts |= PartOf(address);
            lines[place].LastUse = ++uses;
            return hit;
        }

        private int Find(uint tag)
        {
            if(sets == 0) return -1;
            var guess = lastPlaces[tag % Guesses];
            if(lines[guess].Tag == tag) return guess;
            for(uint place = tag % sets * ways, end = place + ways; place < end; place++)
            {
                if(lines[place].Tag == tag) return lastPlaces[tag % Guesses] = (int)place;
            }
            return -1;
        }

        private int Replace(uint tag)
        {
            var oldest = tag % sets * ways;
            for(uint place = oldest + 1, end = oldest + ways; place < end; place++)
            {
                if(lines[place].LastUse < lines[oldest].LastUse) oldest = place;
            }
            if(chance != null) oldest = tag % sets * ways + (uint)chance.Next((int)ways);
            lines[oldest] = new Line { Tag = tag };
            return lastPlaces[tag % Guesses] = (int)oldest;
        }

        private uint PartOf(uint address) { return 1u << (int)((address & (1u << lineShift) - 1) >> partShift); }

        private struct Line
        {
            public uint Tag, Parts;
            public ulong LastUse;
        }

        private const uint Guesses = 1024;
        private readonly int[] lastPlaces = new int[Guesses]; // spares most searches of a set
        private readonly Line[] lines;
        private readonly Random chance;
        private readonly int lineShift, partShift;
        private readonly uint sets, ways;
        private ulong uses;
    }
}
