namespace Antmicro.Renode.Peripherals.Dse
{
    // A memory outside the chip, as dse_base/target.py describes it. The controller's own
    // prefetching is not modelled, so the core waits for every byte.
    internal class Outside
    {
        public uint Origin, Size, SeekCycles;
        public double ByteCycles;
        public bool Writable;

        public bool Holds(uint address) { return address - Origin < Size; }

        public double Transfer(uint address, uint bytes)
        {
            var goesOn = address == next && !Writable;
            next = address + bytes;
            return bytes * ByteCycles + (goesOn ? 0 : SeekCycles);
        }

        public void Forget() { next = 0; }

        private uint next;
    }
}
