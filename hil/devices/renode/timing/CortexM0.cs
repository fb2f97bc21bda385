namespace Antmicro.Renode.Peripherals.Dse
{
    using System;

    // Cortex-M0+ Technical Reference Manual, section 3.3, with the single-cycle multiplier, behind an
    // STM32G0's flash (RM0444, section 3.3). Renode's M0+ runs Thumb-2 and unaligned accesses, so
    // this is also where code is held to Armv6-M.
    internal class CortexM0 : Pipeline
    {
        public CortexM0(Chip chip) : base(chip)
        {
            var line = chip.FlashLineBytes;
            var least = line == BufferedLineBytes ? 2 * line : 0;
            jumpedTo = new Cache(Math.Max(chip.CodeCacheBytes, least), Cache.AnyWay, line, line);
        }

        protected override void Advance(Instruction instruction, uint address, bool jumps)
        {
            if(UndefinedAt == 0 && !instruction.IsInArmv6M) UndefinedAt = instruction.Address;
            if(UnalignedAt == 0 && address % instruction.AccessBytes != 0) UnalignedAt = instruction.Address;
            if(afterJump)
            {
                Fetch(instruction.Address);
                Now += 1;
            }
            Fetch(instruction.Address + 2); // The core fetches ahead, past a branch too.
            Now += !instruction.IsWide ? 1 : instruction.Unit == Unit.Branch ? 2 : 3;
            for(var word = 0; address != 0 && word < instruction.Accesses; word++)
            {
                if(chip.IsInFlash(address)) ReadConstant();
                Now += 1;
            }
            if(jumps && instruction.IsList) Now += 1;
        }

        // Only a line that had to be waited for enters the cache.
        private void Fetch(uint address)
        {
            var line = address & ~(chip.FlashLineBytes - 1);
            if(line == currentLine || !chip.IsInFlash(line)) return;
            currentLine = line;
            if(line == nextLine && !jumpedTo.Holds(line)) WaitUntil(nextArrival);
            else if(!jumpedTo.Use(line)) WaitUntil(Read(Math.Max(Now, freeAt)));
            line += chip.FlashLineBytes;
            if(!chip.Prefetch || line == nextLine || jumpedTo.Holds(line)) return;
            nextLine = line;
            nextArrival = Read(Math.Max(Now, freeAt));
        }

        // It goes ahead of a prefetch that is under way, which then starts again.
        private void ReadConstant()
        {
            var interrupts = nextArrival >= Now;
            Now += chip.ConstantMissCycles;
            if(interrupts) nextArrival = Read(Now + 1);
            else freeAt = Now + 1;
        }

        private double Read(double start)
        {
            freeAt = start + chip.CodeMissCycles + 1;
            return freeAt - 1;
        }

        private const uint BufferedLineBytes = 8; // A flash with such lines always keeps two of them.
        private readonly Cache jumpedTo;
        private uint currentLine, nextLine;
        private double nextArrival, freeAt;
    }
}
