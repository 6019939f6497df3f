// Counts the pixels of text on a page: mcs -unsafe Detect.cs && mono Detect.exe page.f32
using System;
using System.IO;
using System.Runtime.InteropServices;
using System.Text;

unsafe class Detect {
  struct Tensor { public int Dtype, Rank; public long* Shape; public void* Data; }
  const int Float32 = 10;

  [DllImport("det")] static extern IntPtr det_open(int threads);
  [DllImport("det")] static extern int det_run(
      IntPtr model, ref Tensor inputs, out Tensor outputs, StringBuilder error, UIntPtr size);
  [DllImport("det")] static extern void det_free(ref Tensor output);
  [DllImport("det")] static extern void det_close(IntPtr model);

  static void Main(string[] arguments) {
    byte[] page = File.ReadAllBytes(arguments[0]);
    if (page.Length != 4 * 3 * 640 * 640) throw new ArgumentException("give a page of floats");
    IntPtr model = det_open(0);
    var error = new StringBuilder(512);
    Tensor output;
    fixed (long* shape = new long[] {1, 3, 640, 640})
    fixed (byte* data = page) {
      var input = new Tensor {Dtype = Float32, Rank = 4, Shape = shape, Data = data};
      int status = det_run(model, ref input, out output, error, (UIntPtr)512);
      det_close(model);
      if (status != 0) throw new Exception(error.ToString());
    }
    int text = 0;
    for (long k = 0; k < output.Shape[2] * output.Shape[3]; ++k)
      if (((float*)output.Data)[k] > 0.3f) ++text;
    Console.WriteLine(text + " pixels of text");
    det_free(ref output);
  }
}
