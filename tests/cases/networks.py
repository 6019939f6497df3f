"""Architectures from the makers' suites, cut down and with random weights. Runs under Paddle."""

import os

import paddle
import paddle.nn.functional as F
from paddle import nn

from blocks import N, given, real, whole
from definitions.saved_layers import SavedLayer
from suites import find, use_suites

use_suites(os.environ["PADDLE_SUITES"])


class Network(SavedLayer):
    def __init__(self, name, build, *inputs, only="pir"):
        """A suite whose release predates Paddle 3 may export in the legacy format only."""
        super().__init__(name, build, *inputs, tol=1e-4, only=only)
        self.name = name

    def save(self, folder):
        # Otherwise Paddle 2.6 objects to the assignments in its own dynamic_decode.
        with paddle.base.framework._stride_in_no_check_dy2st_diff():
            return super().save(folder)


class Calling(nn.Layer):
    """Gives a network the interface of plain tensors."""

    def __init__(self, call, *layers):
        super().__init__()
        self.call, self.parts = call, nn.LayerList(layers)

    def forward(self, x):
        return self.call(x, *self.parts)


# None of these is a lambda, as Paddle would convert no Python code below one.
def plainly(x, network):
    return network(x)


def without_noise(x, network):
    return network([x], randomize_noise=False)[0]


def on_spectrum(x, front_end, network):
    spectrum = front_end(x)
    return spectrum, network(spectrum / 20)


def of(path, *arguments, call=plainly, **options):
    return lambda: Calling(call, find(path)(*arguments, **options))


def by_key(x, network):
    return network({"x": x})["y"]


def on_history(x, network):
    return network({"past_target": x})


class TpsRecogniser(nn.Layer):
    """RARE's thin-plate spline before a CRNN. PaddleOCR's package leaves its networks out."""

    def __init__(self, points=10):
        super().__init__()
        self.points = points
        self.locate = nn.Sequential(
            *self._convolutions(), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(32, 2 * points)
        )
        self.features = nn.Sequential(*self._convolutions(), nn.AdaptiveAvgPool2D((1, None)))
        self.sequence, self.head = nn.LSTM(32, 24, direction="bidirect"), nn.Linear(48, 37)

    @staticmethod
    def _convolutions():
        for inputs, outputs in (3, 16), (16, 32):
            yield from (nn.Conv2D(inputs, outputs, 3, padding=1), nn.BatchNorm2D(outputs))
            yield from (nn.ReLU(), nn.MaxPool2D(2))

    @staticmethod
    def _lattice(rows, columns):
        y, x = paddle.meshgrid(*[paddle.linspace(-1, 1, n, "float64") for n in (rows, columns)])
        return paddle.stack([x, y], 2).reshape([-1, 2])

    @staticmethod
    def _basis(places, anchors):
        distances = paddle.norm(places.unsqueeze(1) - anchors.unsqueeze(0), axis=2)
        bends = distances**2 * paddle.log(distances + 1e-6)
        return paddle.concat([bends, paddle.ones_like(places[:, :1]), places], 1)

    def forward(self, image):
        anchors = self._lattice(2, self.points // 2)
        rows = self._basis(anchors, anchors)
        balance = paddle.concat([rows[:, self.points :].T, paddle.zeros([3, 3], "float64")], 1)
        solution = paddle.inverse(paddle.concat([rows, balance], 0))[:, : self.points]
        spline = (self._basis(self._lattice(32, 100), anchors) @ solution).astype("float32")
        moved = self.locate(image).reshape([-1, self.points, 2]).tanh() * 0.2
        grid = (spline @ (anchors.astype("float32") + moved)).reshape([-1, 32, 100, 2])
        columns = self.features(F.grid_sample(image, grid)).squeeze(2).transpose([0, 2, 1])
        return F.softmax(self.head(self.sequence(columns)[0]))


class Yolo(nn.Layer):
    def __init__(self):
        super().__init__()
        modeling = "ppdet.modeling."
        self.backbone = find(modeling + "backbones.mobilenet_v1:MobileNet")(scale=0.25)
        widths = [shape.channels for shape in self.backbone.out_shape]
        self.neck = find(modeling + "necks.yolo_fpn:PPYOLOTinyFPN")(
            widths, [32, 32, 32], spp=True, drop_block=False
        )
        widths = [shape.channels for shape in self.neck.out_shape]
        self.head = find(modeling + "heads.yolo_head:YOLOv3Head")(widths, num_classes=4)
        self.decode = find(modeling + "layers:YOLOBox")(4)
        self.suppress = find(modeling + "layers:MatrixNMS")(
            0.01, keep_top_k=20, nms_top_k=50, background_label=-1
        )

    def forward(self, image, size):
        maps = self.head(self.neck(self.backbone({"image": image})))
        return self.suppress(*self.decode(maps, self.head.mask_anchors, size, size * 0 + 1))[0]


def speaker_encoder():
    features = paddle.audio.features.LogMelSpectrogram(16000, n_fft=400, hop_length=160, n_mels=40)
    network = find("paddlespeech.vector.models.ecapa_tdnn:EcapaTdnn")
    return Calling(
        on_spectrum,
        features,
        network(40, 32, channels=[32, 32, 32, 32, 96], attention_channels=16, se_channels=16),
    )


def translator(version):
    sizes = 50, 40, 32, 1, 2, 2, 16, 32, 0.0, False
    path = "paddlenlp.transformers.transformer.modeling:InferTransformerModel"
    return of(path, *sizes, beam_size=3, max_out_len=7, beam_search_version=version)


SENTENCES = whole(2, 6, low=2, high=50)
CLAS, SCIENCE = "paddleclas.ppcls.arch.backbone.model_zoo.", "ppsci.arch."
SERIES, GAN = "paddlets.models.forecasting.dl.", "ppgan.models."
CASES = [
    Network("ocr.tps_crnn", TpsRecogniser, real(N, 3, 32, 100)),
    Network(
        "detection.ppyolo_tiny",
        Yolo,
        real(1, 3, (96, 64), 64),
        given([[96, 64]], [[80, 90]]),
        only="legacy",
    ),
    Network("seg.segnet", of("paddleseg.models.segnet:SegNet", 5), real(1, 3, 32, 64)),
    Network("seg.enet", of("paddleseg.models.enet:ENet", 5), real(1, 3, 32, 64)),
    Network(
        "clas.mobilevit", of(CLAS + "mobilevit:MobileViT_XXS", class_num=9), real(N, 3, 64, 64)
    ),
    Network("clas.levit", of(CLAS + "levit:LeViT_128S", class_num=9), real(1, 3, 224, 224)),
    Network("nlp.beam_search", translator("v1"), SENTENCES, only="legacy"),
    Network("nlp.beam_search_v2", translator("v2"), SENTENCES, only="legacy"),
    Network("speech.mel_ecapa_tdnn", speaker_encoder, real(2, 4000)),
    Network(
        "speech.hifigan",
        of("paddlespeech.t2s.models.hifigan.hifigan:HiFiGANGenerator", 20, channels=32),
        real(1, 20, (9, 5)),
    ),
    Network(
        "science.fno",
        of(SCIENCE + "geofno:FNO1d", ("x",), ("y",), 8, 16, 10, 2, 101, call=by_key),
        real(2, 90, 2),
    ),
    Network(
        "science.tfno",
        of(SCIENCE + "tfnonet:TFNO2dNet", ("x",), ("y",), 6, 6, 8, n_layers=2, call=by_key),
        real(2, 3, 16, 20),
    ),
    Network(
        "science.fourcastnet",
        of(SCIENCE + "afno:AFNONet", ("x",), ("y",), (32, 48), (4, 4), 3, 3, 32, 2, call=by_key),
        real(2, 3, 32, 48),
    ),
    Network(
        "ts.lstnet",
        of(
            SERIES + "lstnet:_LSTNetModule",
            24,
            4,
            2,
            3,
            8,
            3,
            "GRU",
            8,
            "LSTM",
            8,
            0.1,
            call=on_history,
        ),
        real(N, 24, 2),
    ),
    Network(
        "ts.nbeats",
        of(
            SERIES + "nbeats:_NBEATSModule",
            24,
            6,
            2,
            0,
            0,
            False,
            2,
            [2, 2],
            2,
            [16, 16],
            4,
            2,
            call=on_history,
        ),
        real(N, 24, 2),
    ),
    Network(
        "gan.esrgan",
        of(GAN + "generators.rrdb_net:RRDBNet", 3, 3, 8, 1, 4),
        real(1, 3, (12, 9), (10, 14)),
    ),
    Network(
        "gan.stylegan2",
        of(
            GAN + "generators.generator_styleganv2:StyleGANv2Generator",
            *(8, 32, 2),
            call=without_noise,
        ),
        real(2, 32),
    ),
]
