// Counts the pixels of text on a page, through JNA: java -cp jna.jar Detect.java page.f32
import com.sun.jna.*;
import java.nio.file.*;

public class Detect {
  static final int FLOAT32 = 10;

  @Structure.FieldOrder({"dtype", "rank", "shape", "data"})
  public static class Tensor extends Structure {
    public int dtype, rank;
    public Pointer shape, data;
  }

  public interface Det extends Library {
    Pointer det_open(int threads);
    int det_run(Pointer model, Tensor inputs, Tensor outputs, byte[] error, long size);
    void det_free(Tensor output);
    void det_close(Pointer model);
  }

  public static void main(String[] arguments) throws Exception {
    Tensor input = new Tensor(), output = new Tensor();
    input.dtype = FLOAT32;
    input.rank = 4;
    input.shape = new Memory(8 * 4);
    input.shape.write(0, new long[] {1, 3, 640, 640}, 0, 4);
    input.data = new Memory(4 * 3 * 640 * 640);
    input.data.write(0, Files.readAllBytes(Path.of(arguments[0])), 0, 4 * 3 * 640 * 640);

    Det det = Native.load("det", Det.class);
    Pointer model = det.det_open(0);
    byte[] error = new byte[512];
    int status = det.det_run(model, input, output, error, error.length);
    det.det_close(model);
    if (status != 0) throw new RuntimeException(Native.toString(error, "UTF-8"));

    long[] shape = output.shape.getLongArray(0, output.rank);
    int text = 0;
    for (float chance : output.data.getFloatArray(0, (int) (shape[2] * shape[3])))
      if (chance > 0.3f) ++text;
    System.out.println(text + " pixels of text");
    det.det_free(output);
  }
}
