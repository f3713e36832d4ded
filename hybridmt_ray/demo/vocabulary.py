"""The demo grammar's words, in Vietnamese and Japanese. They are model-written."""

from typing import NamedTuple


class Phrase(NamedTuple):
    vi: str
    ja: str


def _phrases(listing: str) -> list[Phrase]:
    return [Phrase(*entry.strip().split(" = ")) for entry in listing.split(";")]


PARTS = _phrases("""
    van = 弁; trục = 軸; bánh răng = 歯車; lò xo = ばね; nắp = 蓋; vỏ = 筐体; khung = フレーム;
    ống = 管; bơm = ポンプ; động cơ = モータ; cảm biến = センサ; điện cực = 電極; tấm nền = 基板;
    thấu kính = レンズ; bộ lọc = フィルタ; vòi phun = ノズル; con lăn = ローラ; ổ trục = 軸受;
    pít tông = ピストン; xi lanh = シリンダ; cuộn dây = コイル; nam châm = 磁石; bình chứa = 容器;
    công tắc = スイッチ; đầu nối = コネクタ; giá đỡ = ブラケット; cánh quạt = 羽根;
    dây đai = ベルト; bu lông = ボルト; tụ điện = コンデンサ; ăng ten = アンテナ;
    bộ gia nhiệt = ヒータ; vòng đệm = ワッシャ; tay đòn = アーム; nguồn sáng = 光源;
    màng ngăn = 隔膜
""")
CONTROLLERS = _phrases("""
    bộ điều khiển = 制御部; bộ xử lý = プロセッサ; mạch đo = 測定回路; máy chủ = サーバ;
    bộ phát hiện = 検出部
""")
DEVICES = _phrases("""
    thiết bị làm mát = 冷却装置; thiết bị hiển thị = 表示装置; thiết bị vận chuyển = 搬送装置;
    thiết bị đo = 測定装置; máy in = プリンタ; máy nén = 圧縮機; máy phát điện = 発電機;
    pin nhiên liệu = 燃料電池; rô bốt = ロボット; máy giặt = 洗濯機
""")
MODIFIERS = _phrases("""
    thứ nhất = 第一の; thứ hai = 第二の; thứ ba = 第三の; phía trên = 上側の; phía dưới = 下側の;
    hình trụ = 円筒状の; di động = 可動の; phụ = 補助の
""")
MATERIALS = _phrases("""
    nhôm = アルミニウム; đồng = 銅; thép không gỉ = ステンレス鋼; nhựa = 樹脂; thủy tinh = ガラス;
    cao su = ゴム; gốm = セラミック; titan = チタン; silic = シリコン; niken = ニッケル
""")
SUBSTANCES = _phrases("""
    dung dịch = 溶液; hỗn hợp = 混合物; hợp kim = 合金; bột = 粉末; chất xúc tác = 触媒;
    lớp phủ = 被膜; dung môi = 溶媒; mẫu = 試料
""")
TREATMENTS = _phrases("""
    gia nhiệt = 加熱; sấy khô = 乾燥; khuấy = 撹拌; nung = 焼成; làm nguội = 冷却; rửa = 洗浄
""")
JOININGS = _phrases("""
    nối với = 接続; cố định vào = 固定; hàn vào = 溶接; lắp vào = 装着; chèn vào = 挿入;
    dán vào = 接着
""")
ACTIONS = _phrases("""
    đỡ = 支持; dẫn động = 駆動; ép = 押圧; giữ = 保持; bảo vệ = 保護; dẫn hướng = 案内
""")
PLACES = _phrases("""
    bên trong = 内部; bên ngoài = 外部; gần = 近傍; phía trước = 前方; phía sau = 後方;
    ở tâm của = 中心
""")
SIZES = _phrases("""
    độ dày = 厚さ; chiều dài = 長さ; chiều rộng = 幅; đường kính = 直径; chiều cao = 高さ
""")
SIGNALS = _phrases("""
    nhiệt độ = 温度; áp suất = 圧力; tốc độ = 速度; điện áp = 電圧; vị trí = 位置; độ rung = 振動
""")
OPERATIONS = _phrases("""
    đo = 測定; tính toán = 算出; điều chỉnh = 調整; ghi lại = 記録; giám sát = 監視
""")
EVENTS = _phrases("""
    quay = 回転; dừng lại = 停止; di chuyển = 移動; biến dạng = 変形; hoạt động = 作動
""")
VIEWS = _phrases("""
    hình phối cảnh = 斜視図; hình cắt = 断面図; hình chiếu bằng = 平面図; hình chiếu cạnh = 側面図;
    hình phóng to = 拡大図
""")
BENEFITS = _phrases("""
    giảm tiếng ồn = 騒音を低減; giảm chi phí = 費用を低減; ngăn rò rỉ = 漏れを防止;
    ngăn ăn mòn = 腐食を防止; cải thiện độ bền = 耐久性を改善; cải thiện hiệu suất = 効率を改善
""")
OPENINGS = _phrases("""
    ngoài ra = また; ví dụ = 例えば; theo phương án này = 本実施形態では; cụ thể là = 具体的には;
    tuy nhiên = しかし
""")
