/* Counts the pixels of text on a page: cc detect.c -I DIR -L DIR -ldet && ./a.out page.f32 */
#include <stdio.h>

#include "det.h"

int main(int count, char **arguments) {
  static float page[3 * 640 * 640];
  FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
  if (!file || fread(page, sizeof page, 1, file) != 1) return puts("give a page of floats"), 2;
  fclose(file);

  det_model *model = det_open(0);
  const int64_t shape[] = {1, 3, 640, 640};
  outboard_tensor input = {OUTBOARD_FLOAT32, 4, shape, page}, output;
  char error[512];
  int status = det_run(model, &input, &output, error, sizeof error);
  det_close(model);
  if (status) return puts(error), 1;

  int text = 0;
  for (int64_t k = 0; k < output.shape[2] * output.shape[3]; ++k)
    text += ((float *)output.data)[k] > 0.3f;
  printf("%d pixels of text\n", text);
  det_free(&output);
}
